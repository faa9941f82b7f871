---@meta
-- What Slurm gives a cli_filter.lua, as far as it is used here. Only the type checker reads this.

---@class SlurmOptions
---@field type string The command's name.
---@field argv string[] The script and its arguments.
---@field [string] string? An option, by its long name.

---@class Slurm
---@field SUCCESS integer
---@field ERROR integer
---@field log_error fun(format: string, ...: any)
slurm = {}
