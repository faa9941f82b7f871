-- jobrace's part of a site's cli_filter.lua, for Lua 5.1 and later. docs/admins.md has its installation.
--
-- Before sbatch has read its arguments or its input, this hands the whole call to jobrace's shim, which runs sbatch
-- again and so does all that it does on PATH. Until the shim has said that it takes the call, any failure leaves it
-- to this sbatch.

---@class Jobrace
---@field program string The shim's path.
local jobrace = { program = "/usr/lib/jobrace/libexec/jobrace/jobrace-shim" }

---@param path string
---@return boolean
local function is_readable(path)
  local file = io.open(path)
  if file then file:close() end
  return file ~= nil
end

---@param name string
---@return string? value Nothing if it is empty.
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

-- The file in /etc does not count: a job leaves the site only if its user has asked for that.
---@return boolean
local function has_federation_file()
  local folder = (variable("XDG_CONFIG_HOME") or ""):match("^/.*") or (variable("HOME") or "") .. "/.config"
  return is_readable(folder .. "/jobrace/federation.yaml")
end

-- A shim leaves the command that it runs open on this descriptor, at this offset. The shim has a thorough test of its
-- own; this one saves starting it.
---@return boolean
local function is_run_by_shim()
  local file = io.open("/proc/self/fdinfo/40")
  if not file then return false end
  local position = file:read("*l")
  file:close()
  return position == "pos:\t27250"
end

---@return boolean
local function may_race()
  -- An agent submits with JOBRACE=off, and a job that has come from elsewhere has JOBRACE_ID.
  if variable("JOBRACE") == "off" or variable("JOBRACE_ID") or is_run_by_shim() then return false end
  return (variable("JOBRACE_CONFIG") ~= nil or has_federation_file()) and is_readable(jobrace.program)
end

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param command string
---@return integer status As a shell reports it.
local function run(command)
  ---@type integer|boolean|nil, string?, integer?
  local raw, how, code = os.execute(command)
  -- Lua 5.1 gives what wait(2) does.
  if type(raw) == "number" then
    return raw % 128 == 0 and math.floor(raw / 256) or 128 + raw % 128
  end
  return (how == "signal" and 128 or 0) + (code or 1)
end

local interrupted = 130

local function hand_over()
  -- With --wait any exit status may be the job's, so the shim answers in a file.
  local name = os.tmpname()
  local receipt = assert(io.open(name))
  local status = run("exec " .. quote(jobrace.program) .. " cli-filter " .. quote(name))
  if receipt:read(1) then os.exit(status) end
  receipt:close()
  os.remove(name)
  if status == interrupted then os.exit(status) end
end

local is_first_call = true

-- Call this first in slurm_cli_setup_defaults. It does not return if the shim has carried out the submission.
---@param options SlurmOptions
function jobrace.race(options)
  -- By the next call sbatch has read the script.
  if not is_first_call then return end
  is_first_call = false
  pcall(function()
    if options.type == "sbatch" and may_race() then hand_over() end
  end)
end

-- Tells, in slurm_cli_pre_submit, whether jobrace is submitting the job from another machine.
---@param options SlurmOptions
---@return boolean
function jobrace.is_guest(options)
  local script = options.type == "sbatch" and options.argv[1] or ""
  return (script:find("/attempts/[^/]+/gate$") or script:find("/attempts/[^/]+%.batch/dispatch$")) ~= nil
end

return jobrace
