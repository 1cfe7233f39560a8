//! Packs a batch of operations into the keys and arguments that `holds.lua` reads.

use bytes::BufMut;
use foldhash::HashMap;
use outlay_api::{Refusal, Result, time::SECOND};
use outlay_rules::{Room, money::Millionths};
use redis::{Cmd, Script};

use crate::{Load, Operation};

const BILLION: i64 = 1_000_000_000;

/// Workspaces share hashes, since Redis's cost is by the command and a batch then needs few.
const SHARDS: i64 = 16;

pub fn shard(operation: &Operation) -> i64 {
    operation.workspace.0.rem_euclid(SHARDS)
}

/// The script's command. Operations on one shard must be next to each other.
pub fn command(script: &Script, operations: &[Operation]) -> Result<Cmd> {
    let count = |count: usize| u32::try_from(count).map_err(Refusal::internal);
    let shards = || operations.chunk_by(|one, next| shard(one) == shard(next));
    let mut command = redis::cmd("EVALSHA");
    command.arg(script.get_hash()).arg(shards().count() + 1);
    command.arg(format!(
        "outlay:{{{}}}:receipt:{:032x}",
        shard(&operations[0]),
        rand::random::<u128>()
    ));

    let (mut program, mut packed, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    let mut places = HashMap::default();
    for operations in shards() {
        command.arg(format!("outlay:{{{}}}:counters", shard(&operations[0])));
        places.clear();

        for Operation { workspace, load, room, holds } in operations {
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
                let counter = (workspace.0, hold.meter, hold.subject.as_str());
                let next = places.len() + 1;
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
        program.append(&mut packed);
    }

    command.arg(program);
    let mut field = Vec::new();
    for (workspace, meter, subject) in fields {
        field.clear();
        field.put_i64(workspace);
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
