#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| toolwright_fuzz::schema(text));
