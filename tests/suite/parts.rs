//! Toolboxes in parts, in modules and in an `Arc`.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use tokio::sync::Barrier;
use toolwright::{ErrorKind, Executor, Instance, Registry, Tool, ToolCall, toolbox};

use crate::support::*;

// Parts

#[derive(Default)]
#[toolbox(parts = [files, admin, #[cfg(false)] debugging, #[cfg(true)] health], prefix = "")]
struct Server {
    folder: String,
}

mod files {
    #[toolwright::toolbox(part = files)]
    impl super::Server {
        #[prepare]
        fn open(&mut self) {
            self.folder.push_str("/srv");
        }

        #[tool]
        fn read(&self, name: &str) -> String {
            format!("{}/{name}", self.folder)
        }
    }
}

mod admin {
    #[toolwright::toolbox(part = admin)]
    impl super::Server {
        #[tool]
        fn move_to(&mut self, folder: String) {
            self.folder = folder;
        }
    }
}

#[cfg(false)]
#[toolbox(part = debugging)]
impl Server {
    #[tool]
    fn dump(&self) {}
}

trait Health {
    async fn ping(&self) -> &'static str;
}

#[toolbox(part = health)]
impl Health for Server {
    #[tool]
    async fn ping(&self) -> &'static str {
        "from the trait"
    }
}

impl Server {
    #[expect(dead_code, reason = "it must not be taken for the trait's method")]
    fn ping(&self) -> &'static str {
        "from the type"
    }
}

async fn text_of(registry: &Registry, name: &str, arguments: &str) -> String {
    registry.call(&ToolCall::new(name, arguments)).await.text().to_owned()
}

#[test]
fn the_tools_of_the_parts_that_are_compiled_come_in_the_order_of_the_list() {
    let tools = registry_of([Server::default()]).tools();
    assert_eq!(tools.iter().map(Tool::name).collect::<Vec<_>>(), ["read", "move_to", "ping"]);
}

#[tokio::test]
async fn a_part_may_hold_the_prepare_hook() {
    assert_eq!(text_of(&registry_of([Server::default()]), "read", r#"{"name": "a"}"#).await, "/srv/a");
}

#[tokio::test]
async fn the_parts_share_one_value() {
    let registry = registry_of([Server::default()]);
    text_of(&registry, "move_to", r#"{"folder": "/new"}"#).await;
    assert_eq!(text_of(&registry, "read", r#"{"name": "a"}"#).await, "/new/a");
}

#[tokio::test]
async fn a_part_that_is_a_trait_impl_calls_the_traits_method() {
    assert_eq!(text_of(&registry_of([Server::default()]), "ping", "{}").await, "from the trait");
}

/// Its tool returns once two calls are inside it.
struct Meeting(Barrier);

#[toolbox(parts = [waiting])]
impl Meeting {
    #[tool]
    fn version() -> u8 {
        1
    }
}

#[toolbox(part = waiting)]
impl Meeting {
    #[tool]
    async fn meet(&self) {
        self.0.wait().await;
    }
}

#[test]
fn the_main_block_may_list_the_parts_and_gives_them_its_prefix() {
    assert_eq!(registry_of([Meeting(Barrier::new(2))]).names(), ["Meeting_meet", "Meeting_version"]);
}

#[tokio::test(start_paused = true)]
async fn shared_methods_overlap_although_only_a_part_has_any() {
    let registry = registry_of([Meeting(Barrier::new(2))]);
    let both = async { tokio::join!(text_of(&registry, "Meeting_meet", ""), text_of(&registry, "Meeting_meet", "")) };
    assert!(tokio::time::timeout(std::time::Duration::from_secs(1), both).await.is_ok());
}

#[test]
fn a_toolbox_in_parts_without_shared_tools_need_not_be_sync() {
    #[toolbox(parts = [counting], prefix = "")]
    struct Tally(Cell<u8>);

    #[toolbox(part = counting)]
    impl Tally {
        #[prepare]
        fn start(&self) {
            self.0.set(5);
        }

        #[tool]
        fn count(&mut self) -> u8 {
            self.0.get()
        }
    }
    assert_eq!(call_now(&registry_of([Tally(Cell::new(0))]), "count", "").text(), "5");
}

#[test]
fn a_generic_toolbox_may_have_a_part_with_bounds_of_its_own() {
    #[toolbox(parts = [reading], prefix = "")]
    struct Holder<T = u8>(T);

    #[toolbox(part = reading)]
    impl<T: Serialize + Clone> Holder<T> {
        #[tool]
        fn get(&self) -> T {
            self.0.clone()
        }
    }
    assert_eq!(call_now(&registry_of([Arc::new(Holder(7))]), "get", "").text(), "7");
}

// Modules

#[toolbox]
mod sums {
    use toolwright::tool;

    const BIAS: u8 = 0;

    #[tool]
    fn add(a: u8, #[arg(default = 1)] b: u8) -> u8 {
        biased(a + b)
    }

    #[tool(name = "minus")]
    pub fn subtract(a: u8, b: u8) -> u8 {
        a - b
    }

    #[cfg(false)]
    #[tool]
    fn absent() {}

    fn biased(sum: u8) -> u8 {
        sum + BIAS
    }

    pub struct Inner;

    #[toolwright::toolbox]
    impl Inner {
        #[tool]
        fn own() {}
    }
}

#[test]
fn a_modules_tools_keep_their_own_names() {
    assert_eq!(registry_of([sums::tools()]).names(), ["add", "minus"]);
}

#[test]
fn a_modules_private_tool_can_be_called() {
    assert_eq!(call_now(&registry_of([sums::tools()]), "add", r#"{"a": 2}"#).text(), "3");
}

#[test]
fn a_modules_public_tool_can_be_registered_alone() {
    assert_eq!(registry_of([sums::subtract_tool()]).names(), ["minus"]);
}

#[test]
fn a_toolbox_inside_a_module_is_left_to_itself() {
    assert_eq!(registry_of([sums::Inner]).names(), ["Inner_own"]);
}

#[test]
fn a_module_may_have_a_prefix() {
    #[toolbox(prefix = "clock")]
    mod time {
        #[tool]
        fn now() {}
    }
    assert_eq!(registry_of([time::tools()]).names(), ["clock_now"]);
}

// Arc

#[derive(Default)]
struct Light(AtomicU32);

#[toolbox(prefix = "")]
impl Light {
    #[prepare]
    fn warm_up(&self, tools: &mut Vec<Tool>) {
        self.0.fetch_add(10, Ordering::SeqCst);
        tools.push(lock_light_tool());
    }

    #[tool]
    fn brighten(&self) -> u32 {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    #[cfg(false)]
    #[tool]
    fn replace(&mut self) {}
}

#[toolwright::tool]
async fn lock_light(light: Instance<Light>) {
    drop(light.write().await);
}

#[tokio::test]
async fn a_toolbox_in_an_arc_is_the_applications_own_value() {
    let light = Arc::new(Light::default());
    let executor = Executor::new(registry_of([light.clone()]));
    assert_eq!(executor.call(&ToolCall::new("brighten", "{}")).await.text(), "11");
    assert_eq!(light.0.load(Ordering::SeqCst), 11);
}

#[test]
fn one_arc_that_is_added_twice_is_kept_once() {
    let meeting = Arc::new(Meeting(Barrier::new(1)));
    assert_eq!(registry_of([meeting.clone(), meeting]).len(), 2);
}

#[test]
fn two_arcs_of_one_type_clash() {
    let builder = Registry::builder().with(Arc::new(Light::default())).with(Arc::new(Light::default()));
    assert!(builder.build().is_err());
}

#[tokio::test]
async fn a_toolbox_in_an_arc_has_no_instance_to_lock() {
    let result = registry_of([Arc::new(Light::default())]).call(&ToolCall::new("lock_light", "{}")).await;
    assert_eq!(kind(&result), Some(ErrorKind::Failed));
}
