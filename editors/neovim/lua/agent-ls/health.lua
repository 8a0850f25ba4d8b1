--- `:checkhealth agent-ls`
local config = require("agent-ls.config")
local server = require("agent-ls.server")
local session = require("agent-ls.session")
local status = require("agent-ls.status")

local M = {}

local VERSION_TIMEOUT_MS = 20000

local function check_program()
  local missing = server.missing()
  if missing then
    return vim.health.error(missing)
  end
  local command = vim.list_extend(vim.deepcopy(config.options.cmd), { "--version" })
  local done = vim.system(command, { text = true }):wait(VERSION_TIMEOUT_MS)
  if done and done.code == 0 then
    vim.health.ok(("%s (%s)"):format(vim.trim(done.stdout), vim.fn.exepath(command[1])))
  else
    vim.health.error(("`%s` failed."):format(table.concat(command, " ")), done and vim.trim(done.stderr) or nil)
  end
end

local function check_session()
  if session.state == "ready" then
    vim.health.ok("Running: " .. status.text())
    vim.health.info("Workspace: " .. table.concat(session.roots, ", "))
    vim.health.info("Buffers that the server sees: " .. vim.tbl_count(server.client().attached_buffers))
  elseif session.state == "stopped" then
    vim.health.warn("The server has stopped.", { ":Agent log shows why.", ":Agent restart starts it again." })
  else
    vim.health.info(status.activity() or "Not started. :Agent starts it.")
  end
end

function M.check()
  vim.health.start("agent-ls")
  check_program()
  check_session()
  if not vim.treesitter.language.add("markdown") then
    vim.health.warn("This Neovim lacks its Markdown parser, so answers are not highlighted.")
  end
end

return M
