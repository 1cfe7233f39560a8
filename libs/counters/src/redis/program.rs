//! Packs a batch of operations into the keys and arguments that `holds.lua` reads.

use bytes::BufMut;
use foldhash::HashMap;
use outlay_api::{Refusal, Result, time::SECOND};
use outlay_rules::{Room, money::Millionths};
use redis::{Cmd, Script};

use crate::{Load, Operation};

const BILLION: i64 = 1_000_000_000;

/// The script's command. Operations on one workspace must be next to each other.
pub fn command(script: &Script, operations: &[Operation]) -> Result<Cmd> {
    let count = |count: usize| u32::try_from(count).map_err(Refusal::internal);
    let workspaces = || operations.chunk_by(|one, next| one.workspace == next.workspace);
    let mut command = redis::cmd("EVALSHA");
    command.arg(script.get_hash()).arg(workspaces().count() + 1);
    command.arg(format!(
        "outlay:{{{}}}:receipt:{:032x}",
        operations[0].workspace,
        rand::random::<u128>()
    ));

    let (mut program, mut fields) = (Vec::new(), Vec::new());
    let mut places = HashMap::default();
    for operations in workspaces() {
        command.arg(format!("outlay:{{{}}}:counters", operations[0].workspace));
        places.clear();
        let mut packed = Vec::new();
        for Operation { load, room, holds, .. } in operations {
            packed.put_u8(match room {
                Room::Take => 1,
                Room::Check => 2,
                Room::Adjust => 3,
            });
            packed.put_u8(match load {
                Load::Nothing => 0,
                Load::Missing(_) => 1,
                Load::All(_) => 2,
            });
            packed.put_u32_le(count(holds.len())?);
            for (index, hold) in holds.iter().enumerate() {
                let (counter, next) = ((hold.meter, hold.subject.as_str()), places.len() + 1);
                let place = *places.entry(counter).or_insert_with(|| {
                    fields.push(counter);
                    next
                });
                packed.put_u32_le(count(place)?);
                packed.put_i64_le(hold.window_start / SECOND);
                put_amount(&mut packed, hold.amount);
                put_amount(&mut packed, hold.limit - hold.amount);
                if !matches!(load, Load::Nothing) {
                    let total = load
                        .total(index)
                        .ok_or_else(|| Refusal::internal("a total to load is missing"))?;
                    put_amount(&mut packed, total);
                }
            }
        }
        program.put_u32_le(count(places.len())?);
        program.put_u32_le(count(operations.len())?);
        program.extend(packed);
    }

    command.arg(program);
    let mut field = Vec::new();
    for (meter, subject) in fields {
        field.clear();
        field.put_u64(meter);
        field.put_slice(subject.as_bytes());
        command.arg(field.as_slice());
    }
    Ok(command)
}

fn put_amount(packed: &mut Vec<u8>, amount: Millionths) {
    packed.put_i64_le(amount.div_euclid(BILLION));
    // The remainder is below a billion, so its first four bytes are all of it.
    packed.put_slice(&amount.rem_euclid(BILLION).to_le_bytes()[..4]);
}
