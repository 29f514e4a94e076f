//! Six shapes of about 500 bytes of arguments, as users write their types and as models fill them.
//!
//! Each tool only measures what it is given, so that the time is that of the call.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Flat {
    pub title: String,
    pub description: String,
    pub location: String,
    pub organiser: String,
    pub starts_at: String,
    pub time_zone: String,
    pub minutes: u32,
    pub seats: u32,
    pub price: f64,
    pub is_private: bool,
    pub send_invitations: bool,
    pub link: Option<String>,
}

pub const FLAT: &str = concat!(
    r#"{"title": "Quarterly planning for the harbour warehouse", "description": "Go through the stock that is left "#,
    r#"from the autumn, and agree on what to order before the spring.", "location": "Room 4, Harbour Street 12", "#,
    r#""organiser": "planning@example.com", "starts_at": "2027-03-01T09:30:00", "time_zone": "Europe/Lisbon", "#,
    r#""minutes": 90, "seats": 14, "price": 12.5, "is_private": false, "send_invitations": true, "#,
    r#""link": "https://meet.example.com/harbour-planning"}"#,
);

#[derive(Deserialize, JsonSchema)]
pub struct Nested {
    pub plan: Plan,
}

#[derive(Deserialize, JsonSchema)]
pub struct Plan {
    pub name: String,
    pub tasks: Vec<Task>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Task {
    pub title: String,
    pub hours: u32,
    pub status: Status,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    InProgress,
    Completed,
}

pub const NESTED: &str = concat!(
    r#"{"plan":{"name":"Move the shop to the new warehouse","tasks":["#,
    r#"{"title":"Count what is left on the upper shelves","hours":3,"status":"completed"},"#,
    r#"{"title":"Ask three carriers for their prices","hours":2,"status":"completed"},"#,
    r#"{"title":"Pack the tea in boxes that keep out the damp","hours":16,"status":"in_progress"},"#,
    r#"{"title":"Tell the suppliers about the new address","hours":1,"status":"pending"},"#,
    r#"{"title":"Hand the old keys back to the landlord","hours":1,"status":"pending"}]}}"#,
);

#[derive(Deserialize, JsonSchema)]
pub struct Tagged {
    pub actions: Vec<Action>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    Open { url: String },
    Click { selector: String, times: u32 },
    Type { selector: String, text: String },
    Wait { milliseconds: u64 },
    Screenshot,
}

pub const TAGGED: &str = concat!(
    r#"{"actions":[{"type":"open","url":"https://shop.example.com/account/orders"},"#,
    r#"{"type":"click","selector":"button.accept-cookies","times":1},"#,
    r#"{"type":"type","selector":"input[name=search]","text":"green tea, loose leaf"},"#,
    r#"{"type":"click","selector":"form.search button","times":1},{"type":"wait","milliseconds":1500},"#,
    r#"{"type":"click","selector":"li.result:first-child a","times":2},"#,
    r#"{"type":"type","selector":"textarea.note","text":"Leave it at the side door."},{"type":"screenshot"}]}"#,
);

#[derive(Deserialize, JsonSchema)]
pub struct Constrained {
    #[schemars(pattern(r"^[A-Z]{3}-[0-9]{5}$"))]
    pub product: String,
    #[schemars(length(min = 1, max = 10))]
    pub reviews: Vec<Review>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Review {
    #[schemars(length(min = 1, max = 40))]
    pub author: String,
    #[schemars(length(min = 10, max = 500))]
    pub text: String,
    #[schemars(range(min = 1, max = 5))]
    pub stars: u8,
    #[schemars(range(min = 0.0, max = 1.0))]
    pub confidence: f64,
}

pub const CONSTRAINED: &str = concat!(
    r#"{"product":"TEA-00042","reviews":["#,
    r#"{"author":"Harbour Street Cafe","text":"Our guests ask for it by name.","stars":5,"confidence":0.95},"#,
    r#"{"author":"The corner bakery","text":"Good, though the last box came a week late.","stars":4,"confidence":0.8},"#,
    r#"{"author":"Station kiosk","text":"Too bitter when it stands for more than a minute.","stars":2,"confidence":0.65},"#,
    r#"{"author":"Hotel by the river","text":"We serve it at breakfast, and nobody has complained.","stars":4,"#,
    r#""confidence":0.7}]}"#,
);

#[derive(Deserialize, JsonSchema)]
pub struct Escaped {
    pub path: String,
    pub content: String,
}

pub const ESCAPED: &str = concat!(
    r#"{"path": "src/greeting.py", "content": "\"\"\"Greets the guests of the caf\u00e9.\"\"\"\n\nimport re\n\n"#,
    r#"NAME = re.compile(r\"^\\w+( \\w+)*$\")\n\n\ndef greet(name: str, hour: int) -> str:\n"#,
    r#"    if not NAME.match(name):\n        raise ValueError(f\"not a name: {name!r}\")\n    if hour < 12:\n"#,
    r#"        return f\"Good morning, {name}.\"\n    if hour < 18:\n        return f\"Good afternoon, {name}.\"\n"#,
    r#"    return f\"Good evening, {name}.\\nThe kitchen closes at ten.\"\n"}"#,
);

#[derive(Deserialize, JsonSchema)]
pub struct Flattened {
    pub query: String,
    #[serde(flatten)]
    pub filter: Filter,
    #[serde(flatten)]
    pub page: Page,
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    pub author: Option<String>,
    pub labels: Vec<String>,
    pub created_after: Option<String>,
    pub created_before: Option<String>,
    pub only_open: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Page {
    pub cursor: Option<String>,
    pub limit: u32,
    pub sort_by: String,
}

pub const FLATTENED: &str = concat!(
    r#"{"query": "parcels that came late or damaged and for which the customer has asked for the money back", "#,
    r#""author": "support@example.com", "labels": ["shipping", "refund", "needs-an-answer", "second-complaint"], "#,
    r#""created_after": "2026-09-01T00:00:00Z", "created_before": "2026-12-01T00:00:00Z", "only_open": true, "#,
    r#""cursor": "eyJpZCI6NDIxNywiY3JlYXRlZCI6IjIwMjYtMTAtMTRUMDk6MzA6MDBaIiwicGFnZSI6M30", "limit": 50, "#,
    r#""sort_by": "created_at"}"#,
);
