--- The one session: starts the server when it is needed, and keeps the state that the screen is drawn from.
local Transcript = require("agent-ls.transcript")
local buffers = require("agent-ls.buffers")
local config = require("agent-ls.config")
local edits = require("agent-ls.edits")
local other_servers = require("agent-ls.other_servers")
local questions = require("agent-ls.questions")
local server = require("agent-ls.server")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")
local waiting = require("agent-ls.waiting")

local M = {
  ---@type "idle"|"starting"|"loading"|"ready"|"stopped"
  state = "idle",
  transcript = Transcript.new(),
  ---@type table? The latest `status` event.
  status = nil,
  ---@type table<string, true> The turns that have not ended.
  running = {},
  ---@type table<string, table> The `turn_ended` event of each turn in `in_place`.
  ended = {},
  ---@type table<string, true> These turns are shown at the code, so they do not bring the chat up.
  in_place = {},
  ---@type string[]? Fixed at the first start, so that the workspace does not follow `:cd`.
  roots = nil,
}

---@type string?, string?
local session_id, conversation_id
---@type fun(problem?: string)[] Requests that wait for the session.
local held = {}
local restart_wanted = false

---@param problem? string
local function release_held(problem)
  local released = held
  held = {}
  for _, send in ipairs(released) do
    send(problem)
  end
end

---@param problem string
function M.report(problem)
  M.transcript:remark("error", problem)
  signals.emit("Attention")
  signals.emit("Update")
end

local function adopt(snapshot)
  if restart_wanted then
    return
  end
  session_id, conversation_id = snapshot.sessionId, snapshot.status.conversationId
  local switched = M.status and M.status.switchedModel
  if switched and not snapshot.status.switchedModel then -- A new process starts on the configured model.
    return server.request("agent/useModel", { sessionId = session_id, name = switched }, function(problem, status)
      M.status, snapshot.status = nil, status or snapshot.status
      adopt(snapshot)
      if problem then
        M.report(("The model is the configured one again, because %s cannot be used. %s"):format(switched, problem))
      end
    end)
  end
  M.state, M.status, M.transcript = "ready", snapshot.status, Transcript.new()
  M.running = snapshot.runningTurnId and { [snapshot.runningTurnId] = true } or {}
  for _, entry in ipairs(snapshot.events) do
    M.transcript:apply(entry)
  end
  signals.emit("Update")
  release_held()
end

---@param why_not_resumed? string
local function open_new(why_not_resumed)
  server.request("agent/session/new", {}, function(problem, snapshot)
    if problem then
      return server.stop(problem)
    end
    adopt(snapshot)
    if why_not_resumed then
      M.report("The conversation was not resumed. " .. why_not_resumed)
    end
  end)
end

---@param id string
local function load(id)
  M.state, conversation_id = "loading", id
  server.request("agent/session/load", { sessionId = id }, function(problem, snapshot)
    if M.state ~= "loading" or conversation_id ~= id then
      return
    elseif snapshot then
      return adopt(snapshot)
    end
    -- A conversation with no question was never stored, and is no loss.
    open_new(M.transcript.had_question and problem or nil)
  end)
end

--- An undo writes to the disk, and so may a command, or a change that a buffer would not save exactly.
---@param event table
---@return boolean
local function may_have_written(event)
  if event.type == "tool_result" or event.type == "tool_cancelled" then
    return event.changes ~= nil or event.kind == "execute"
  end
  return event.type == "turn_ended"
end

local function on_event(entry)
  local event = entry.event
  if event.type == "approval_resolved" or event.type == "ask_resolved" then
    questions.withdraw(event.approvalId or event.askId)
  end
  waiting.hear(entry)
  if entry.sessionId ~= session_id then
    return
  elseif event.type == "conversation_changed" then
    return load(event.conversationId)
  elseif M.state ~= "ready" then
    return -- The snapshot that is on its way holds this event.
  end
  M.transcript:apply(entry)
  if event.type == "status" then
    M.status = event
  elseif event.type == "turn_started" then
    M.running[entry.turnId] = true
    if not M.in_place[entry.turnId] then
      signals.emit("Attention")
    end
  elseif event.type == "turn_ended" then
    M.running[entry.turnId], M.ended[entry.turnId] = nil, M.in_place[entry.turnId] and event
  end
  if may_have_written(event) then
    buffers.reload_changed(assert(server.client()))
  end
  signals.emit("Update")
end

---@param serve fun(params: table): any
---@return lsp.Handler
local function handler(serve)
  return function(_, params)
    return serve(params)
  end
end

---@type agent_ls.ServerHooks
local hooks = {
  handlers = {
    ["agent/event"] = handler(on_event),
    ["agent/save"] = handler(edits.save),
    ["agent/diagnostics"] = handler(other_servers.diagnostics),
    ["agent/code"] = handler(other_servers.ask),
    ["agent/filesChanged"] = handler(other_servers.tell_of_changes),
    ["workspace/applyEdit"] = handler(edits.apply),
    ["agent/approve"] = function(_, params)
      return questions.await("approval", params, M.in_place[params.turnId or ""])
    end,
    ["agent/ask"] = function(_, params)
      return questions.await("ask", params)
    end,
  },
  on_ready = function(client)
    buffers.share_with(client)
    if conversation_id then
      load(conversation_id)
    else
      open_new()
    end
  end,
  on_gone = function(problem)
    M.state, M.running, session_id = "stopped", {}, nil
    M.transcript:close_all()
    questions.withdraw()
    waiting.rescue()
    if restart_wanted then
      restart_wanted = false
      return M.start()
    end
    M.report(problem or "The server has stopped. :Agent restart resumes the conversation.")
    release_held("The server is not running.")
  end,
}

--- Does nothing if the server is running.
function M.start()
  if M.state == "idle" or M.state == "stopped" then
    M.state, M.roots = "starting", M.roots or config.options.roots()
    signals.emit("Update")
    server.start(M.roots, hooks)
  end
end

--- Resumes the conversation in a new process, or begins another one in `roots`.
---@param roots? string[]
function M.restart(roots)
  if roots then
    M.roots, conversation_id = roots, nil
  end
  if server.client() then -- The old process must first let go of the conversation.
    M.state, restart_wanted = "starting", true
    signals.emit("Update")
    server.stop()
  else
    M.start()
  end
end

--- Sends a request with the session's id, as soon as there is a session.
---@param method string
---@param params table|fun(): table? A function is called at the last moment, and may call the request off.
---@param callback agent_ls.Callback
function M.request(method, params, callback)
  local function send(problem)
    if problem then
      return callback(problem)
    end
    if type(params) == "function" then
      params = params()
    end
    if params then
      server.flush()
      server.request(method, vim.tbl_extend("force", params, { sessionId = session_id }), callback)
    end
  end
  if M.state == "ready" then
    return send()
  end
  table.insert(held, send)
  M.start()
end

--- A local model gets ready while the user types.
function M.warm_up()
  if M.state ~= "stopped" then
    M.request("agent/warmUp", {}, function() end)
  end
end

---@param message agent_ls.Message
---@param on_reply? fun(result?: { attachmentsUnused?: boolean }) No result means that it was not sent.
function M.prompt(message, on_reply)
  message.text = text.well_formed(message.text)
  message.pasted = message.pasted and vim.tbl_map(text.well_formed, message.pasted)
  M.request("agent/prompt", message, function(problem, result)
    if result then
      waiting.keep(message, result)
    end
    if on_reply then
      on_reply(not problem and result or nil)
    end
    if problem and M.state ~= "stopped" then -- A stop has been reported already.
      M.report(problem)
    end
  end)
end

--- The messages that wait for the next step or the next turn, the oldest first.
---@return { id: string, text: string, delivery: "steer"|"queue" }[]
function M.waiting()
  return M.state == "ready" and M.status.waiting or {}
end

--- Takes a waiting message back into the draft, or with no id all of them.
---@param id? string
function M.withdraw(id)
  if M.state == "ready" then
    M.request("agent/withdraw", { id = id }, function(_, result)
      if result then -- Otherwise the server has gone, and the copies come back.
        waiting.withdrawn(result.messages, id)
      end
      if result and id and #result.messages == 0 then
        text.notify("That message is no longer waiting.")
      end
    end)
  end
end

function M.withdraw_last()
  local all = M.waiting()
  if #all == 0 then
    return text.notify("No message is waiting.")
  end
  M.withdraw(all[#all].id)
end

---@param scope "turn"|"tool"
function M.cancel(scope)
  if scope == "turn" then -- What is waiting would start at once, and may count on work that is now not done.
    M.withdraw()
  end
  if M.state == "ready" then
    M.request("agent/cancel", { scope = scope }, function() end)
  end
end

return M
