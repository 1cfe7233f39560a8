-- Runs a batch of operations on counters, each all or nothing.
--
-- KEYS[1]    The batch's receipt. A batch that is sent again gets its first reply and counts once.
-- KEYS[2..]  One hash for each shard of workspaces. A field is a counter: its window and total, packed.
-- ARGV[1]    The program, packed little-endian. For each shard: how many fields and operations;
--            for each operation: its room, its load and how many holds; for each hold: its field,
--            window, amount and the largest total at which it fits, then the total to load, if any.
-- ARGV[2..]  Each shard's fields, in turn.
-- Reply      One letter for each operation: F it fits, O it is over, M a counter is missing.
--
-- Lua's numbers are exact only to 2^53, so each amount is two: billions, and the rest.

local receipt = redis.call('GET', KEYS[1])
if receipt then return receipt end

local BILLION = 1e9
local TAKE, ADJUST = 1, 3
local LOAD_NOTHING, LOAD_ALL = 0, 2
local COUNTER, COUNTER_BYTES = '<ddd', 24
local CHUNK = 2000 -- `unpack` cannot spread many more arguments
local RECEIPT_MILLISECONDS, HASH_SECONDS = 10000, 86400

local decode, encode, min = struct.unpack, struct.pack, math.min
local program, at, first = ARGV[1], 1, 1
local verdicts, done = {}, 0
local windows, highs, lows, changed = {}, {}, {}, {}
local places, added_highs, added_lows = {}, {}, {}

for shard = 2, #KEYS do
  local key = KEYS[shard]
  local fields, operations
  fields, operations, at = decode('<I4I4', program, at)

  for from = 1, fields, CHUNK do
    local values = redis.pcall('HMGET', key, unpack(ARGV, first + from, first + min(from + CHUNK - 1, fields)))
    -- A key of another type is dropped, so that it cannot fail the whole batch.
    if values.err then redis.call('DEL', key) end
    for field = from, min(from + CHUNK - 1, fields) do
      local value = values[field - from + 1]
      changed[field] = false
      if value and #value == COUNTER_BYTES then
        windows[field], highs[field], lows[field] = decode(COUNTER, value)
      else
        windows[field] = false
      end
    end
  end

  local loaded = false
  for _ = 1, operations do
    local room, load, holds
    room, load, holds, at = decode('<BBI4', program, at)
    local verdict = 'F'
    for hold = 1, holds do
      local field, window, most_high, most_low
      field, window, added_highs[hold], added_lows[hold], most_high, most_low, at = decode('<I4i8i8I4i8I4', program, at)
      if load ~= LOAD_NOTHING then
        local high, low
        high, low, at = decode('<i8I4', program, at)
        if load == LOAD_ALL or windows[field] ~= window then
          windows[field], highs[field], lows[field], changed[field], loaded = window, high, low, true, true
        end
      end
      if windows[field] ~= window then
        verdict, places[hold] = 'M', false
      else
        places[hold] = field
        local high = highs[field]
        if verdict == 'F' and (high > most_high or (high == most_high and lows[field] > most_low)) then
          verdict = 'O'
        end
      end
    end
    if room == ADJUST or (room == TAKE and verdict == 'F') then
      for hold = 1, holds do
        local field = places[hold]
        if field then
          local high, low = highs[field] + added_highs[hold], lows[field] + added_lows[hold]
          if low >= BILLION then high, low = high + 1, low - BILLION end
          highs[field], lows[field], changed[field] = high, low, true
        end
      end
    end
    done = done + 1
    verdicts[done] = verdict
  end

  local writes, count = {}, 0
  for field = 1, fields do
    if changed[field] then
      writes[count + 1], writes[count + 2] = ARGV[first + field], encode(COUNTER, windows[field], highs[field], lows[field])
      count = count + 2
    end
  end
  for from = 1, count, CHUNK do
    redis.call('HSET', key, unpack(writes, from, min(from + CHUNK - 1, count)))
  end
  if loaded and redis.call('TTL', key) < 0 then
    -- One long value keeps Redis from packing the hash into a list, which it would search in order.
    redis.call('HSET', key, '', string.rep(' ', 256))
    -- It is loaded afresh each day, which drops the counters that no cap uses any more.
    redis.call('EXPIRE', key, HASH_SECONDS)
  end
  first = first + fields
end

local reply = table.concat(verdicts)
redis.call('SET', KEYS[1], reply, 'PX', RECEIPT_MILLISECONDS)
return reply
