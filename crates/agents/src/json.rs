//! Lenient reading of other programs' JSON, where a missing or odd field is an empty one.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) trait Lenient {
    fn text(&self) -> &str;
    fn count(&self) -> u64;
    fn dollars(&self) -> Option<f64>;
    fn items(&self) -> &[Value];
    fn code(&self) -> Option<i32>;
    /// A string, or the text of a list of content blocks.
    fn prose(&self) -> String;
    /// `None` when it is not of that type.
    fn read<T: DeserializeOwned>(&self) -> Option<T>;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn dollars(&self) -> Option<f64> {
        // A negative cost would stretch the budget, and sums of huge ones leave what JSON can hold.
        self.as_f64().filter(|amount| (0.0..1e9).contains(amount))
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn code(&self) -> Option<i32> {
        self.as_i64()?.try_into().ok()
    }

    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self).ok()
    }

    fn prose(&self) -> String {
        match self {
            Value::String(text) => text.clone(),
            Value::Array(blocks) => blocks.iter().map(Lenient::prose).collect(),
            Value::Object(block) => {
                block.get("text").or(block.get("content")).map(Lenient::prose).unwrap_or_default()
            }
            _ => String::new(),
        }
    }
}
