--- The approvals and questions that the server is waiting on. They outlive any window that shows them.
local server = require("agent-ls.server")
local signals = require("agent-ls.signals")

local M = {}

---@class agent_ls.Question: agent_ls.Item
---@field kind "approval"|"ask"
---@field params table As the server sent them.
---@field verdicts table<string, boolean> By hunk id: true if accepted, false if rejected.
---@field handler thread

---@type agent_ls.Question[] The oldest first.
M.pending = {}

--- Suspends the request's handler until there is an answer.
---@async
---@param kind "approval"|"ask"
---@param params table
---@param is_in_place? boolean It is shown at the code, so the chat need not come up.
---@return table answer
function M.await(kind, params, is_in_place)
  local id = params.approvalId or params.askId
  table.insert(M.pending, { kind = kind, id = id, params = params, verdicts = {}, handler = coroutine.running() })
  vim.schedule(function() -- An error on the screen must not become the answer.
    if not is_in_place then
      signals.emit("Attention")
    end
    signals.emit("Update")
  end)
  return coroutine.yield()
end

---@param kind "approval"|"ask"
---@return agent_ls.Question?
function M.first(kind)
  return vim.iter(M.pending):find(function(question)
    return question.kind == kind
  end)
end

---@param question agent_ls.Question
function M.is_pending(question)
  return vim.list_contains(M.pending, question)
end

--- Does nothing if the question is over, as it may be by the time that a note is typed.
---@param question agent_ls.Question
---@param answer table
function M.answer(question, answer)
  if M.is_pending(question) then
    M.pending = vim.tbl_filter(function(other)
      return other ~= question
    end, M.pending)
    server.flush()
    coroutine.resume(question.handler, next(answer) and answer or vim.empty_dict())
    signals.emit("Update")
  end
end

--- Every hunk of an approval, each with its file.
---@param question agent_ls.Question
---@return { file: table, hunk: table }[]
function M.hunks(question)
  local found = {}
  for _, file in ipairs(question.params.changes or {}) do
    for _, hunk in ipairs(file.hunks) do
      table.insert(found, { file = file, hunk = hunk })
    end
  end
  return found
end

--- Allows the call, without the hunks that the user has rejected.
---@param question agent_ls.Question
---@param scope? string
function M.allow(question, scope)
  local all, kept = M.hunks(question), {}
  for _, each in ipairs(all) do
    if question.verdicts[each.hunk.id] ~= false then
      table.insert(kept, each.hunk.id)
    end
  end
  M.answer(question, { decision = "allow", scope = scope or "call", hunks = #kept < #all and kept or nil })
end

---@param question agent_ls.Question
---@param note? string
function M.deny(question, note)
  M.answer(question, { decision = "deny", scope = "call", note = note ~= "" and note or nil })
end

---@param question agent_ls.Question
function M.deny_with_note(question)
  vim.ui.input({ prompt = "Deny, and tell the agent: " }, function(note)
    if note then
      M.deny(question, note)
    end
  end)
end

--- Drops a question that the server no longer needs, or with no id all of them.
---@param id? string
function M.withdraw(id)
  for _, question in ipairs(M.pending) do
    if id == nil or question.id == id then
      M.answer(question, question.kind == "approval" and { decision = "cancel" } or {})
    end
  end
end

return M
