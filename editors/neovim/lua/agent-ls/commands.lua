--- The subcommands of `:Agent`.
local attachments = require("agent-ls.attachments")
local buffers = require("agent-ls.buffers")
local code_blocks = require("agent-ls.code_blocks")
local composer = require("agent-ls.chat.composer")
local panel = require("agent-ls.chat.panel")
local questions = require("agent-ls.questions")
local review = require("agent-ls.review")
local rewrite = require("agent-ls.rewrite")
local session = require("agent-ls.session")
local text = require("agent-ls.text")
local turn_review = require("agent-ls.turn_review")

local M = {}

---@type table<string, fun(argument: string, ranged: boolean)>
local subcommands =
  { close = panel.close, changes = turn_review.open, keep = turn_review.keep, takeback = turn_review.take_back }

---@param kind "approval"|"ask"
---@param act fun(question: agent_ls.Question, argument: string)
local function answering(kind, act)
  return function(argument)
    local question = questions.first(kind)
    if not question then
      return text.notify(kind == "ask" and "No question is waiting." or "No approval is waiting.")
    end
    act(question, argument)
  end
end

--- Leaving the conversation stops its turn, and what was waiting must not run in the next one.
---@param command string
local function leave_with(command)
  session.withdraw()
  session.prompt({ text = command, delivery = "interrupt" })
end

--- The server runs it at once if it can run beside a turn.
---@param command string
local function queue(command)
  session.prompt({ text = command, delivery = "queue" })
end

--- Sends `command` with the argument, or with one that the user picks from the server's list.
---@param command string
---@param send fun(command: string)
---@param request { [1]: string, [2]: table }
---@param choices fun(result: table): { text: string, label: string }[]
local function picking(command, send, request, choices)
  return function(argument)
    if argument ~= "" then
      return send(command .. " " .. argument)
    end
    session.request(request[1], request[2], function(problem, result)
      local found = result and choices(result) or {}
      if #found == 0 then
        return text.notify(problem or ("There is nothing to choose for %s."):format(command))
      end
      local function label(choice)
        return text.one_line(choice.label, 120)
      end
      vim.ui.select(found, { prompt = "agent-ls " .. command, format_item = label }, function(choice)
        if choice then
          send(command .. " " .. choice.text)
        end
      end)
    end)
  end
end

function subcommands.open()
  panel.open()
  session.start()
  panel.focus_input()
end

function subcommands.toggle()
  (panel.is_open() and panel.close or subcommands.open)()
end

---@param delivery agent_ls.Delivery
local function sending(delivery)
  return function(message)
    if message == "" then
      return subcommands.open()
    end
    panel.open()
    composer.submit({ text = message, delivery = delivery })
  end
end

subcommands.ask = sending("steer")
subcommands.queue = sending("queue")
subcommands.withdraw = session.withdraw_last

function subcommands.paste()
  attachments.add_clipboard_image()
  panel.open()
end

function subcommands.attach(name, ranged)
  local window = buffers.file_window()
  if name ~= "" then
    local path = vim.fs.abspath(vim.fs.normalize((name:gsub("\\ ", " "))))
    if vim.fn.filereadable(path) == 0 and not buffers.find(vim.uri_from_fname(path)) then
      return text.notify(("There is no file %s."):format(name))
    end
    attachments.add_file(path)
  elseif not ranged then
    if not window then
      return text.notify("There is no file in this tab page to attach.")
    end
    attachments.add_file(vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(window)))
  end
  panel.open()
end

function subcommands.output()
  code_blocks.attach_last_output()
  panel.open()
end

function subcommands.detach(number)
  local index = number == "" and #attachments.chips or tonumber(number)
  if not attachments.chips[index] then
    return text.notify(("No such attachment: the message has %d."):format(#attachments.chips))
  end
  attachments.remove(index)
end

subcommands.deny = answering("approval", questions.deny)
subcommands.review = answering("approval", review.open)

subcommands.allow = answering("approval", function(question, scope)
  local offered = vim.iter(question.params.options):any(function(option)
    return option.decision == "allow" and option.scope == scope
  end)
  if scope ~= "" and not offered then
    return text.notify(("This call cannot be allowed for the scope %q."):format(scope))
  end
  questions.allow(question, offered and scope or nil)
end)

subcommands.answer = answering("ask", function(question, answer)
  questions.answer(question, { text = answer ~= "" and answer or nil })
end)

function subcommands.stop(scope)
  if scope ~= "" and scope ~= "turn" and scope ~= "tool" then
    return text.notify("Give :Agent stop, or :Agent stop tool.")
  end
  session.cancel(scope == "tool" and "tool" or "turn")
end

function subcommands.new()
  leave_with("/new")
end

subcommands.resume = picking("/resume", leave_with, { "agent/session/list", {} }, function(result)
  return vim.tbl_map(function(stored)
    return { text = stored.sessionId, label = ("%s %s"):format(stored.updatedAt:sub(1, 10), stored.title) }
  end, result.sessions)
end)

subcommands.model = picking("/model", queue, { "agent/complete", { text = "/model " } }, function(result)
  return vim.tbl_map(function(item)
    return { text = item.text, label = item.description ~= "" and item.description or item.text }
  end, result.items)
end)

subcommands.mode = picking("/mode", queue, { "agent/complete", { text = "/mode " } }, function(result)
  return vim.tbl_map(function(item)
    return { text = item.text, label = item.text .. " " .. item.description }
  end, result.items)
end)

function subcommands.restart()
  session.restart()
end

function subcommands.root(folder)
  local path = vim.fs.abspath(vim.fs.normalize(folder == "" and vim.fn.getcwd() or folder:gsub("\\ ", " ")))
  if vim.fn.isdirectory(path) == 0 then
    return text.notify(("There is no folder %s."):format(folder))
  end
  session.restart({ path })
end

function subcommands.log()
  vim.cmd("tab sview + " .. vim.fn.fnameescape(vim.lsp.log.get_filename()))
end

local TAKES_RANGE = { open = true, ask = true, queue = true, attach = true }
local ARGUMENTS = {
  allow = { "session", "project" },
  mode = { "manual", "edits", "auto" },
  resume = { "last" },
  stop = { "turn", "tool" },
}
local PATH_ARGUMENTS = { attach = "file", root = "dir" }

--- A command does not learn how its range was typed, so this compares it with the last command line.
local function is_visual(call)
  local same_lines = call.line1 == vim.fn.line("'<") and call.line2 == vim.fn.line("'>")
  return same_lines and vim.fn.visualmode() ~= "" and not vim.fn.histget("cmd"):match("^[%d%%.].*Agent")
end

---@param name "rewrite"|"insert"
---@param call vim.api.keyset.create_user_command.command_args
---@return lsp.Range
local function range_to_rewrite(name, call)
  if name == "insert" then
    local column = vim.api.nvim_get_current_line():find("%S") and vim.fn.col(".") or vim.fn.col("$")
    local cursor = { line = vim.fn.line(".") - 1, character = column - 1 }
    return { start = cursor, ["end"] = cursor }
  elseif call.range > 0 and is_visual(call) and vim.fn.visualmode() == "v" then
    return rewrite.between("'<", "'>")
  end
  return rewrite.lines(call.line1, call.line2)
end

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, argument = vim.trim(call.args):match("^(%S*)%s*(.*)$")
  name = name == "" and "open" or name
  if name == "rewrite" or name == "insert" then
    return rewrite.start(range_to_rewrite(name, call), argument ~= "" and argument or nil)
  elseif not subcommands[name] then
    return text.notify(("There is no subcommand %q. :Agent ask TEXT sends a message."):format(name))
  elseif call.range > 0 and not TAKES_RANGE[name] then
    return text.notify((":Agent %s takes no range."):format(name))
  end
  panel.watch()
  if call.range > 0 then
    attachments.add_selection(call.line1, call.line2, is_visual(call))
  end
  subcommands[name](argument, call.range > 0)
end

---@param lead string The word being completed.
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local name = line:match("Ag%a*%s+(%S+)%s")
  if PATH_ARGUMENTS[name] then
    return vim.fn.getcompletion(lead, PATH_ARGUMENTS[name])
  end
  local words = vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, name and (ARGUMENTS[name] or {}) or { "rewrite", "insert", unpack(vim.tbl_keys(subcommands)) })
  table.sort(words)
  return words
end

return M
