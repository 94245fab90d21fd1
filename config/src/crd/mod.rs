//! The definition of the Autoscaler resource, from the types that read one and the core's table of keys.

mod policy;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use crate::spec::autoscaler::Manifest;

/// With this, an unknown key reaches the daemon, which refuses it by name. Otherwise Helm and others would have the
/// API server drop it, and a misspelt `mode: shadow` would act.
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// The CustomResourceDefinition, in YAML.
pub fn crd() -> String {
    let settings = SchemaSettings::draft07().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let transform = RecursiveTransform(|schema: &mut schemars::Schema| _ = schema.as_object_mut().map(make_structural));
    let mut schema = settings.with_transform(transform).into_generator().into_root_schema_for::<Manifest>().to_value();
    schema["properties"]["spec"]["properties"]["policy"] = policy::schema();
    // The daemon reads only the spec, so a key beside it is left for `kubectl` to refuse.
    schema.as_object_mut().map(|root| root.remove(KEEPS_UNKNOWN));
    format!("{}{}\n", include_str!("head.yaml").trim_end(), yaml(&schema, "\n          "))
}

/// Rewrites one JSON Schema in the subset that the API server takes.
fn make_structural(schema: &mut Map<String, Value>) {
    // A default would be written into every object.
    schema.retain(|key, value| match &**key {
        "format" => !value.as_str().is_some_and(|format| format.starts_with("uint")),
        key => !["default", "title"].contains(&key),
    });
    // An optional value is one that may be left out. The API server drops a null.
    if let Some(Value::Array(mut choices)) = schema.remove("anyOf") {
        for (key, value) in choices[0].as_object_mut().map(std::mem::take).unwrap_or_default() {
            schema.entry(key).or_insert(value);
        }
    }
    if let Some(kind @ Value::Array(_)) = schema.get_mut("type") {
        *kind = kind[0].take();
    }
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        // A word with a comment has a schema of its own, and the others share one.
        let shared = variants.iter().filter_map(|variant| variant["enum"].as_array()).flatten();
        let words: Vec<_> = shared.chain(variants.iter().filter_map(|variant| variant.get("const"))).collect();
        let keys = variants.iter().filter_map(|variant| variant["properties"].as_object()).flat_map(Map::clone);
        let merged = if words.is_empty() { one_of(keys.collect()) } else { json!({"type": "string", "enum": words}) };
        schema.extend(merged.as_object().cloned().unwrap_or_default());
    }
    if schema.get("additionalProperties") == Some(&false.into()) {
        schema.remove("additionalProperties");
        schema.insert(KEEPS_UNKNOWN.into(), true.into());
    }
}

/// An object with exactly one of `properties`.
fn one_of(properties: Map<String, Value>) -> Value {
    json!({"type": "object", "properties": properties, "minProperties": 1, "maxProperties": 1, KEEPS_UNKNOWN: true})
}

/// Block style down to the values that hold no other object, which stay JSON. `newline` ends with the indentation.
fn yaml(value: &Value, newline: &str) -> String {
    let is_nested = |value: &Value| value.is_object() || value[0].is_object();
    let deeper = format!("{newline}  ");
    match value {
        Value::Object(map) if map.values().any(is_nested) => {
            map.iter().map(|(key, value)| format!("{newline}{key}:{}", yaml(value, &deeper))).collect()
        }
        Value::Array(items) if is_nested(value) => {
            items.iter().map(|item| format!("{newline}- {}", yaml(item, &deeper).trim_start())).collect()
        }
        _ => format!(" {value}"),
    }
}
