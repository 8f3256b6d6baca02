#!lua flags=no-writes,allow-stale
-- For redis_exporter's --script. Each number of INFO idgen becomes redis_script_values{key="idgen_..."}.
-- A text field becomes a 0 or a 1 for each value that it can have, such as idgen_ledger_status_ok.
-- Each warning of IDGEN.DOCTOR becomes a 1 for as long as it lasts, such as idgen_warning_no_database.

local statuses = { "ok", "failing", "stalled", "connecting", "refilling" }
local words = {
  idgen_health = { "ok", "warning", "problem" },
  idgen_ledger_status = statuses,
  idgen_ledger_file_status = statuses,
  idgen_failover = {
    "covered", "catching_up", "uncovered", "mismatch", "no_replicas", "replica", "unprotected",
  },
}

local samples = {}
local function add(key, value)
  table.insert(samples, key)
  table.insert(samples, value)
end

for field, value in string.gmatch(redis.call("INFO", "idgen"), "(idgen_[%w_]+):([^\r]*)") do
  if string.match(value, "^%d+$") then
    add(field, value)
  end
  if field == "idgen_warnings" then
    for name in string.gmatch(value, "%S+") do
      add("idgen_warning_" .. name, "1")
    end
  end
  for _, word in ipairs(words[field] or {}) do
    add(field .. "_" .. word, word == value and "1" or "0")
  end
end
add("idgen_loaded", #samples > 0 and "1" or "0")
return samples
