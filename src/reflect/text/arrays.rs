//! Nested lists of numbers as an array of any rank.

use serde::Deserialize;

use super::{TextDeserializer, syntax};
use crate::array::Tensor;
use crate::base::element::Element;
use crate::base::error::{Result, bail};
use crate::de::Deserializer;
use crate::format::Form;
use crate::value::Value;

/// Parses text such as `[[1, 2], [3, 4]]`, into the first element type that holds every number.
pub(in crate::reflect) fn parse_tensor(text: &str) -> Result<Tensor> {
    tensor(TextDeserializer::new(text))
}

/// A deserializer that shows the array as a load does, to whichever array type asks.
pub(super) fn array_deserializer(text: TextDeserializer<'_>) -> Result<Deserializer> {
    Value::tensor(Form::Plain, tensor(text)?).deserializer()
}

fn tensor(text: TextDeserializer<'_>) -> Result<Tensor> {
    let items = text.items()?;
    let mut shape = vec![items.len()];
    let mut level = as_deserializers(text, items)?;

    // Each round takes the brackets off one more axis, until only the numbers are left.
    while let Some(first) = level.first()
        && syntax::list_content(first.word()).is_some()
    {
        let len = first.items()?.len();
        let mut next_level = Vec::new();
        for row in level {
            let items = row.items()?;
            if items.len() != len {
                bail!(
                    Mismatch,
                    "expected rows of one length, found {len} and {}",
                    items.len()
                );
            }
            next_level.extend(as_deserializers(row, items)?);
        }
        shape.push(len);
        level = next_level;
    }

    tensor_of::<i64>(&shape, &level)
        .or_else(|_| tensor_of::<u64>(&shape, &level))
        .or_else(|_| tensor_of::<i128>(&shape, &level))
        .or_else(|_| tensor_of::<u128>(&shape, &level))
        .or_else(|_| tensor_of::<bool>(&shape, &level))
        .or_else(|_| tensor_of::<f64>(&shape, &level))
}

fn as_deserializers<'a>(
    list: TextDeserializer<'a>,
    items: Vec<&'a str>,
) -> Result<Vec<TextDeserializer<'a>>> {
    items.into_iter().map(|item| list.item(item)).collect()
}

fn tensor_of<T: Element + for<'de> Deserialize<'de>>(
    shape: &[usize],
    numbers: &[TextDeserializer<'_>],
) -> Result<Tensor> {
    let mut elements = Vec::new();
    for &number in numbers {
        elements.push(T::deserialize(number)?);
    }
    Tensor::new(shape, elements)
}
