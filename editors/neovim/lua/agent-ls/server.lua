--- The agent-ls process, behind Neovim's LSP client.
local config = require("agent-ls.config")

local M = {}

---@class agent_ls.ServerHooks
---@field handlers table<string, lsp.Handler>
---@field on_ready fun(client: vim.lsp.Client)
---@field on_gone fun(problem?: string) There is no problem if the stop was asked for.

---@alias agent_ls.Callback fun(problem?: string, result?: table)

local PROTOCOL_VERSION = 1
local KILL_AFTER_MS = 5000

---@type vim.lsp.Client?
local client
---@type { problem?: string }? Set while the process is being stopped on purpose.
local stopping
---@type table<agent_ls.Callback, true>
local unanswered = {}

function M.client()
  return client
end

--- Says why the configured command cannot run, if it cannot.
---@return string?
function M.missing()
  local program = config.options.cmd[1]
  if vim.fn.executable(program) == 0 then
    return ("Cannot find `%s`. Run `pipx install .` in your clone of agent-ls, or set `cmd` in setup()."):format(
      program
    )
  end
end

---@param problem? string
function M.stop(problem)
  local leaving = client
  if leaving and not stopping then
    stopping = { problem = problem }
    leaving:stop(not leaving.initialized)
    vim.defer_fn(function()
      if client == leaving then
        leaving.rpc.terminate()
      end
    end, KILL_AFTER_MS)
  end
end

local function exit_problem(code, signal)
  local cause = signal ~= 0 and "signal " .. signal or "exit code " .. code
  return ("The server ended with %s. :Agent restart, or your next message, resumes the conversation. "):format(cause)
    .. ":Agent log shows its last words."
end

local function on_exit(hooks, code, signal)
  local problem = exit_problem(code, signal)
  if stopping then
    problem = stopping.problem
  end
  local abandoned = unanswered
  client, stopping, unanswered = nil, nil, {}
  if vim.v.exiting == vim.NIL then
    for callback in pairs(abandoned) do
      callback("The server stopped before it answered.")
    end
    hooks.on_gone(problem)
  end
end

--- Neovim turns a refused `initialize` into a stack trace, and an exit into a message with no remedy.
---@param hooks agent_ls.ServerHooks
---@param dispatchers vim.lsp.rpc.Dispatchers
local function spawn(hooks, dispatchers)
  local rpc = vim.lsp.rpc.start(
    config.options.cmd,
    vim.tbl_extend("force", dispatchers, {
      on_exit = function(code, signal)
        dispatchers.on_exit(0, 0)
        vim.schedule(function()
          on_exit(hooks, code, signal)
        end)
      end,
    })
  )
  local request = rpc.request
  rpc.request = function(method, params, callback, ...)
    return request(method, params, function(failure, ...)
      if failure and method == "initialize" then
        return M.stop("The server did not start: " .. failure.message)
      end
      return callback(failure, ...)
    end, ...)
  end
  return rpc
end

local function capabilities()
  local offered = vim.lsp.protocol.make_client_capabilities()
  offered.experimental = { agent = { code = true } }
  offered.general.positionEncodings = { "utf-8" } -- Columns are then bytes, as in the buffer API.
  offered.workspace.workspaceEdit.resourceOperations = { "rename", "delete" }
  return offered
end

---@param roots string[]
---@param hooks agent_ls.ServerHooks
function M.start(roots, hooks)
  local missing = M.missing()
  if missing then
    return hooks.on_gone(missing)
  end
  local id = vim.lsp.start({
    name = "agent-ls",
    cmd = function(dispatchers)
      return spawn(hooks, dispatchers)
    end,
    root_dir = roots[1],
    workspace_folders = vim.tbl_map(function(root)
      return { uri = vim.uri_from_fname(root), name = root }
    end, roots),
    init_options = next(config.options.settings) and config.options.settings or nil,
    capabilities = capabilities(),
    -- Incremental changes cannot say that a file has gained or lost its last line end.
    flags = { allow_incremental_sync = false, debounce_text_changes = 100 },
    handlers = hooks.handlers,
    on_init = function(started)
      if vim.tbl_get(started.server_capabilities, "experimental", "agent", "version") ~= PROTOCOL_VERSION then
        return M.stop("The server and the plugin speak different protocols. Install both from the same clone.")
      end
      hooks.on_ready(started)
    end,
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  client = id and vim.lsp.get_client_by_id(id) or nil
  if not client then
    hooks.on_gone("The server did not start. Run :checkhealth agent-ls.")
  end
end

---@param method string
---@param params table
---@param callback agent_ls.Callback Called once, even if the server dies.
function M.request(method, params, callback)
  local function answer(problem, result) -- A key of its own, even if two requests share a callback.
    callback(problem, result)
  end
  local sent = client
    and client:request(method, next(params) and params or vim.empty_dict(), function(failure, result)
      if unanswered[answer] then
        unanswered[answer] = nil
        answer(failure and failure.message, result)
      end
    end)
  if sent then
    unanswered[answer] = true
  else
    callback("The server is not running.")
  end
end

--- Sends the buffer changes that Neovim is holding back. It does that before any notification.
function M.flush()
  if client then
    client:notify("$/setTrace", { value = "off" })
  end
end

return M
