-- A whole cli_filter.lua, for a site that has none. It belongs beside slurm.conf. See jobrace's docs/admins.md.

-- Whether the real sbatch races the jobs of users who have a federation file.
local races = true
-- Whether jobrace may submit jobs here from other machines, and the options that those get, such as { qos = "low" }.
local takes_guests = true
---@type table<string, string>
local guest_options = {}

-- A machine that lacks jobrace submits as usual.
---@type boolean, Jobrace
local is_installed, jobrace = pcall(dofile, "/usr/share/jobrace/slurm/jobrace.lua")

---@param options SlurmOptions
---@return integer
function slurm_cli_setup_defaults(options)
  if is_installed and races then jobrace.race(options) end
  return slurm.SUCCESS
end

---@param options SlurmOptions
---@return integer
function slurm_cli_pre_submit(options)
  if not (is_installed and jobrace.is_guest(options)) then return slurm.SUCCESS end
  if not takes_guests then
    slurm.log_error("this site takes no jobs from jobrace")
    return slurm.ERROR
  end
  for name, value in pairs(guest_options) do options[name] = value end
  return slurm.SUCCESS
end

---@return integer
function slurm_cli_post_submit()
  return slurm.SUCCESS
end
