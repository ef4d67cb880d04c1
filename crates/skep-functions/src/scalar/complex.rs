//! Making arrays, maps, structs and unions, and reaching into them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::compute::{is_null, nullif};
use skep_types::HiveType::{self, *};
use skep_types::coerce::{common_type, comparison_type};
use skep_types::{Error, MAX_TYPE_DEPTH, Result, StructField};

use crate::call::Call;
use crate::function::{Function, scalar};
use crate::kernel::{Inputs, arguments_of};
use crate::lists::{Pick, gather, item_type, items, make_structs, or_empty, sort_keys, with_items};
use crate::recipe::Door;
use crate::{Context, Typed, cast};

const FIELD_NOT_FOUND: u16 = 10042;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("array([a, ...])", "An array of the values.", array),
    scalar("map([key, value, ...])", "A map of the pairs. Of equal keys, the last one's value is kept.", map),
    scalar("struct([a, ...])", "A struct whose fields are named col1, col2 and so on.", |call, _| {
        structure((1..).map(|number| format!("col{number}")).zip(call.args).collect())
    }),
    scalar("named_struct([name, a, ...])", "A struct with the given field names.", |mut call, _| {
        require_pairs(&call)?;
        let pairs = (0..call.args.len()).step_by(2);
        structure(
            pairs.map(|at| Ok((call.constant_text(at)?.to_lowercase(), call.take(at + 1)))).collect::<Result<_>>()?,
        )
    }),
    scalar("create_union(INT tag, a, ...)", "A union that holds the value at the tag, counting from 0.", create_union),
    scalar(
        "extract_union(union[, INT tag])",
        "A union's value if it has this tag. With no tag, a struct with a field for each alternative.",
        extract_union,
    ),
    scalar(
        "index(collection, key)",
        "An array's element, counting from 0, or a map's value. NULL if there is none.",
        index,
    )
    .written("collection[key]"),
    scalar("size(collection)", "The number of elements in an array or a map, or -1 if it is NULL.", |call, _| {
        call.require(0, "an array or a map", |ty| matches!(ty, Array(_) | Map(..)))?;
        call.map(|row| Some(row.list(0).map_or(-1, |items| items.len() as i32)))
    }),
    scalar("map_keys(MAP map)", "A map's keys as an array, which is empty if the map is NULL.", |call, _| {
        map_part(call, "key")
    }),
    scalar("map_values(MAP map)", "A map's values, as an array.", |call, _| map_part(call, "value")),
];

fn require_pairs(call: &Call) -> Result<()> {
    if call.args.len() % 2 == 1 { Err(call.error("they must come in pairs")) } else { Ok(()) }
}

fn within_depth(ty: HiveType) -> Result<HiveType> {
    fn depth(ty: &HiveType) -> usize {
        match ty {
            Array(element) => 1 + depth(element),
            Map(key, value) => 1 + depth(key).max(depth(value)),
            _ => ty.column_types().into_iter().map(|ty| 1 + depth(ty)).max().unwrap_or(0),
        }
    }
    if depth(&ty) > MAX_TYPE_DEPTH {
        return Err(Error::semantic(format!("A type may nest at most {MAX_TYPE_DEPTH} deep")));
    }
    Ok(ty)
}

/// Converts arguments to their common type. With nothing to go by, Hive makes it STRING.
fn elements(call: Call, positions: impl Iterator<Item = usize> + Clone, context: &Context) -> Result<(Call, HiveType)> {
    match call.unify(positions.clone(), common_type, context)? {
        (call, Void) => Ok((positions.into_iter().try_fold(call, |call, at| call.cast(at, &String, context))?, String)),
        unified => Ok(unified),
    }
}

/// The argument arrays at `positions`, and an empty one so that there is a type even when there are none.
fn sources(inputs: &Inputs, positions: impl Iterator<Item = usize>, ty: &HiveType) -> Vec<ArrayRef> {
    positions.map(|at| inputs.columns[at].clone()).chain([new_empty_array(&ty.to_arrow())]).collect()
}

fn array(call: Call, context: &Context) -> Result<Typed> {
    let count = call.args.len();
    let (call, element) = elements(call, 0..count, context)?;
    call.kernel(within_depth(HiveType::array(element.clone()))?, move |inputs| {
        inputs.pick_lists(&sources(inputs, 0..count, &element), |row, picks| {
            picks.extend((0..count).map(|at| (at, row.index(at))));
            Some(())
        })
    })
}

fn map(call: Call, context: &Context) -> Result<Typed> {
    require_pairs(&call)?;
    let count = call.args.len();
    let (call, key) = elements(call, (0..count).step_by(2), context)?;
    let (call, value) = elements(call, (1..count).step_by(2), context)?;
    call.require(0, "a primitive key", HiveType::is_primitive)?;
    call.kernel(within_depth(HiveType::map(key.clone(), value.clone()))?, move |inputs| {
        let (keys, values) =
            (sources(inputs, (0..count).step_by(2), &key), sources(inputs, (1..count).step_by(2), &value));
        let identities = keys.chunks(1).map(sort_keys).collect::<Result<Vec<_>>>()?;
        let mut places = HashMap::new();
        let (shape, entries) = inputs.pick_items(|row, entries: &mut Vec<(Pick, Pick)>| {
            places.clear();
            for (pair, identity) in identities.iter().enumerate().take(count / 2) {
                let (key, value) = ((pair, row.index(2 * pair)), (pair, row.index(2 * pair + 1)));
                match places.entry(identity.row(key.1)) {
                    Entry::Occupied(place) => entries[*place.get()] = (key, value),
                    Entry::Vacant(place) => {
                        place.insert(entries.len());
                        entries.push((key, value));
                    }
                }
            }
            Some(())
        })?;
        let (key_picks, value_picks): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let columns = vec![gather(&keys, &key_picks)?, gather(&values, &value_picks)?];
        shape.fill(make_structs(&HiveType::map_entry(&key, &value), columns, key_picks.len())?)
    })
}

pub(crate) fn structure(fields: Vec<(std::string::String, Typed)>) -> Result<Typed> {
    let ty = HiveType::structure(fields.iter().map(|(name, value)| StructField::new(name, value.ty.clone())));
    let call = Call::new("struct", fields.into_iter().map(|(_, value)| value).collect());
    call.kernel(within_depth(ty.clone())?, move |inputs| make_structs(&ty, inputs.all_expanded()?, inputs.rows))
}

fn create_union(mut call: Call, context: &Context) -> Result<Typed> {
    let tag = cast(call.take(0), &TinyInt, context)?;
    let ty = within_depth(Union(call.types()[1..].into()))?;
    for position in 1..call.args.len() {
        let chosen = crate::call("=", vec![tag.reused()?, Typed::int(position as i32 - 1)], context)?;
        call.args[position] = crate::call("when", vec![chosen, call.take(position)], context)?;
    }
    call.args[0] = tag;
    call.kernel(ty.clone(), move |inputs| {
        let unions = make_structs(&ty, inputs.all_expanded()?, inputs.rows)?;
        inputs.pick(&[unions], |row| row.present(0).map(|_| (0, row.number())))
    })
}

fn extract_union(mut call: Call, _: &Context) -> Result<Typed> {
    let Union(alternatives) = call.ty(0).clone() else { return Err(call.wrong_type(0, "a union")) };
    if call.args.len() == 2 {
        let tag = usize::try_from(call.constant_integer(1)?).ok().filter(|tag| *tag < alternatives.len());
        let tag = tag.ok_or_else(|| call.error(format!("the tag must be below {}", alternatives.len())))?;
        return call.kernel(alternatives[tag].clone(), move |inputs| column_of(&inputs.columns[0], tag + 1));
    }
    let fields = alternatives.iter().enumerate().map(|(tag, ty)| StructField::new(format!("tag_{tag}"), ty.clone()));
    let ty = HiveType::structure(fields);
    Call::new("extract_union", vec![call.take(0)]).kernel(ty.clone(), move |inputs| {
        let structs = make_structs(&ty, inputs.columns[0].as_struct().columns()[1..].to_vec(), inputs.rows)?;
        Ok(nullif(&structs, &is_null(&inputs.columns[0])?)?)
    })
}

/// A struct's column, NULL wherever the struct is.
pub(crate) fn column_of(structs: &ArrayRef, position: usize) -> Result<ArrayRef> {
    let column = structs.as_struct().column(position);
    if structs.null_count() == 0 || column.data_type().is_null() {
        return Ok(column.clone());
    }
    Ok(nullif(column, &is_null(structs)?)?)
}

/// A field of a struct, or of each struct in an array.
pub fn field(value: Typed, name: &str) -> Result<Typed> {
    let in_array = matches!(value.ty, Array(_));
    let Struct(fields) = (if in_array { item_type(&value.ty) } else { value.ty.clone() }) else {
        return Err(Error::numbered(FIELD_NOT_FOUND, format!("Cannot take the field {name} of a {}", value.ty)));
    };
    let position = fields.iter().position(|field| field.name.to_lowercase() == name.to_lowercase());
    let position = position.ok_or_else(|| Error::semantic(format!("No field {name} in {}", value.ty)))?;
    let ty = fields[position].ty.clone();
    if let Some(parts) = arguments_of(&value.expr, "struct") {
        return Ok(Typed::new(parts[position].clone(), ty));
    }
    let _binding = Door::Field(name.to_owned()).enter([&value]);
    let call = Call::new(format!("field_{}", fields[position].name), vec![value]);
    if in_array {
        each_column(call, position, ty)
    } else {
        call.kernel(ty, move |inputs| column_of(&inputs.columns[0], position))
    }
}

fn each_column(call: Call, position: usize, ty: HiveType) -> Result<Typed> {
    call.kernel(HiveType::array(ty), move |inputs| {
        with_items(&inputs.columns[0], column_of(items(&inputs.columns[0]), position)?)
    })
}

fn map_part(mut call: Call, part: &str) -> Result<Typed> {
    let map = call.take(0);
    or_empty(field(Typed::new(map.expr, HiveType::array(item_type(&map.ty))), part)?)
}

fn index(collection: Call, context: &Context) -> Result<Typed> {
    match collection.ty(0).clone() {
        Array(element) => {
            collection.require(1, "an integer", HiveType::is_integer)?;
            collection.cast(1, &BigInt, context)?.kernel(HiveType::clone(&element), |inputs| {
                inputs.pick(&[items(&inputs.columns[0]).clone()], |row| {
                    Some((0, row.list(0)?.nth(usize::try_from(row.long(1)?).ok()?)?))
                })
            })
        }
        Map(key, value) => {
            let wanted =
                comparison_type(&key, collection.ty(1)).ok_or_else(|| collection.wrong_type(1, &key.to_string()))?;
            let collection = collection.cast(0, &HiveType::map(wanted.clone(), HiveType::clone(&value)), context)?;
            collection.cast(1, &wanted, context)?.kernel(HiveType::clone(&value), |inputs| {
                let entries = items(&inputs.columns[0]).as_struct();
                let (keys, wanted) = (sort_keys(&entries.columns()[..1])?, sort_keys(&inputs.columns[1..])?);
                inputs.pick(&entries.columns()[1..], |row| {
                    let wanted = wanted.row(row.present(1)?);
                    Some((0, row.list(0)?.find(|at| keys.row(*at) == wanted)?))
                })
            })
        }
        _ => Err(collection.wrong_type(0, "an array or a map")),
    }
}
