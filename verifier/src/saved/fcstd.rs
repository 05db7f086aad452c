//! A FreeCAD document's objects, each as a record of its properties.

use std::collections::HashMap;
use std::fmt;

use roxmltree::Node;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::bytes::{self, Archive};
use super::pointer::Fields;
use super::{words, xml};

/// Attributes that are text even when they look like a number.
const TEXT_ATTRIBUTES: [&str; 8] =
    ["Name", "name", "address", "alias", "content", "expression", "path", "geometryModeFlags"];

/// Picks objects by what a user sees. Internal names, such as `Cylinder001`, depend on the order of making.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ObjectFilter {
    label: Option<String>,
    #[serde(rename = "type")]
    type_id: Option<String>,
}

impl fmt::Display for ObjectFilter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.type_id.as_deref().unwrap_or("object"))?;
        self.label.iter().try_for_each(|label| write!(f, " labelled {label:?}"))
    }
}

pub(super) struct Objects {
    records: Vec<Value>,
    by_name: HashMap<String, usize>,
}

impl Objects {
    pub(super) fn read(content: &[u8]) -> Result<Self, String> {
        let content = Archive::open(content)?.unpack("Document.xml")?;
        let document = xml::parse(bytes::text(&content)?)?;
        let section = |name: &str| {
            let section =
                child(document.root_element(), name).ok_or("it is not a FreeCAD document; save it from FreeCAD")?;
            let objects = xml::elements(section).filter(|node| node.has_tag_name("Object"));
            Ok::<_, String>(objects.filter_map(|node| Some((node.attribute("name")?, node))))
        };
        let mut data: HashMap<&str, Node> = section("ObjectData")?.collect();
        let mut objects = Self { records: Vec::new(), by_name: HashMap::new() };
        for (name, declaration) in section("Objects")? {
            let properties = data.remove(name).and_then(|object| child(object, "Properties"));
            let properties =
                properties.into_iter().flat_map(xml::elements).filter(|node| node.has_tag_name("Property"));
            let mut record: Map<_, _> =
                properties.filter_map(|node| Some((node.attribute("name")?.to_owned(), property(node)))).collect();
            let label = record.get("Label").cloned().unwrap_or(name.into());
            record.insert("label".to_owned(), label);
            record.insert("name".to_owned(), name.into());
            record.insert("type".to_owned(), declaration.attribute("type").into());
            objects.by_name.insert(name.to_owned(), objects.records.len());
            objects.records.push(record.into());
        }
        Ok(objects)
    }

    pub(super) fn matching(&self, filter: &ObjectFilter) -> Vec<&Value> {
        let has = |record: &Value, key: &str, wanted: &Option<String>| {
            wanted.as_ref().is_none_or(|wanted| record[key] == *wanted)
        };
        self.records
            .iter()
            .filter(|record| has(record, "label", &filter.label) && has(record, "type", &filter.type_id))
            .collect()
    }

    pub(super) fn only(&self, filter: &ObjectFilter) -> Result<&Value, String> {
        match self.matching(filter)[..] {
            [object] => Ok(object),
            [] => Err(format!("there is no {filter}; the document has {}", self.inventory())),
            ref several => {
                let found = words::listed(several.iter().copied().map(describe));
                Err(format!("there must be exactly one {filter}, but there are {}: {found}", several.len()))
            }
        }
    }

    /// Every object but the axes and planes that come with each Body.
    pub(super) fn inventory(&self) -> String {
        let is_origin = |record: &Value| {
            ["App::Origin", "App::Line", "App::Plane", "App::Point"].iter().any(|kind| record["type"] == *kind)
        };
        words::listed(self.records.iter().filter(|record| !is_origin(record)).map(describe))
    }
}

impl<'a> Fields<'a> for &'a Objects {
    fn resolve(&self, value: &'a Value) -> &'a Value {
        let link = value.as_object().filter(|record| record.len() == 1).and_then(|record| record.get("link")?.as_str());
        let linked = link.and_then(|name| self.by_name.get(name));
        linked.map_or(value, |&index| &self.records[index])
    }
}

fn describe(record: &Value) -> String {
    format!("{} of type {}", words::shown(&record["label"]), words::shown(&record["type"]))
}

fn child<'a, 'input>(parent: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    xml::elements(parent).find(|node| node.has_tag_name(tag))
}

fn property(property: Node) -> Value {
    let Some(element) = xml::elements(property).next() else { return Value::Null };
    // An enumeration is an index. Only one with choices of its own stores their names.
    let choice = || xml::elements(child(property, "CustomEnumList")?).nth(element.attribute("value")?.parse().ok()?);
    choice().map_or_else(|| value(element), |choice| choice.attribute("value").into())
}

fn value(element: Node) -> Value {
    let text = |key: &str| element.attribute(key).unwrap_or_default();
    let link = |name: &str| if name.is_empty() { Value::Null } else { json!({ "link": name }) };
    match element.tag_name().name() {
        "Float" | "Integer" => number(text("value")),
        "I" | "F" => number(text("v")),
        "Bool" => (text("value") == "true").into(),
        "String" | "Path" | "Uuid" => text("value").into(),
        "Link" | "LinkSub" => link(element.attribute("obj").unwrap_or(text("value"))),
        "XLink" if text("file").is_empty() => link(text("name")),
        // Lists state their length. `XLinks` is bookkeeping that sits among the cells and expressions.
        _ if element.has_attribute("count") || element.has_attribute("Count") => {
            xml::elements(element).filter(|member| !member.has_tag_name("XLinks")).map(value).collect()
        }
        _ => {
            let attributes = element.attributes().map(|attribute| match TEXT_ATTRIBUTES.contains(&attribute.name()) {
                true => (attribute.name(), attribute.value().into()),
                false => (attribute.name(), number(attribute.value())),
            });
            attributes.chain(xml::elements(element).map(|part| (part.tag_name().name(), value(part)))).collect()
        }
    }
}

/// The number, or the text if it is none.
fn number(text: &str) -> Value {
    text.parse().ok().and_then(serde_json::Number::from_f64).map_or_else(|| text.into(), Value::Number)
}
