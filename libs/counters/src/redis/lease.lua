-- Takes or releases a lease. Either may be sent twice.
--
-- KEYS[1]  The lease.
-- ARGV[1]  Its holder.
-- ARGV[2]  Its lifetime in milliseconds, or 0 to release it.
-- Reply    1 if done, 0 if another holder has it.

local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
