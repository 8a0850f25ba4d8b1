local M = {}

---@class agent_ls.Options
---@field cmd? string[] The server's command line.
---@field settings? table<string, any> Sent as `initializationOptions`.
---@field roots? fun(): string[] The workspace's folders; asked once, at the first start.
---@field autostart? boolean Start the server in `setup`, instead of at the first `:Agent`.
---@field side? "left"|"right"
---@field width? number Columns, or a share of the screen if below 1.
---@field input_height? integer

---@type agent_ls.Options
local defaults = {
  cmd = { "agent-ls", "--stdio" },
  settings = {},
  roots = function()
    return { vim.fn.getcwd() }
  end,
  autostart = false,
  side = "right",
  width = 0.4,
  input_height = 4,
}

M.options = defaults

local function is_string(value)
  return type(value) == "string"
end

---@return string? problem
local function check(name, value)
  if defaults[name] == nil then
    return "is not an option"
  elseif type(value) ~= type(defaults[name]) then
    return ("must be a %s, not a %s"):format(type(defaults[name]), type(value))
  elseif name == "cmd" and not (value[1] and vim.iter(value):all(is_string)) then
    return 'must be a list of strings, such as { "agent-ls", "--stdio" }'
  elseif name == "side" and value ~= "left" and value ~= "right" then
    return 'must be "left" or "right"'
  elseif type(value) == "number" and value <= 0 then
    return "must be above 0"
  end
end

---@param options agent_ls.Options
function M.set(options)
  for name, value in pairs(options) do
    local problem = check(name, value)
    if problem then
      error(("agent-ls: `%s` %s. See :help agent-ls-options."):format(name, problem), 0)
    end
  end
  M.options = vim.tbl_extend("force", defaults, options)
end

return M
