--- The session in one line.
local questions = require("agent-ls.questions")
local session = require("agent-ls.session")
local text = require("agent-ls.text")

local M = {}

local STATES = { starting = "Starting", loading = "Loading the conversation", stopped = "Stopped" }

---@param doing string
---@return string
local function with_speed(doing)
  local speed = session.status.tokensPerSecond
  return speed and ("%s (%.1f tokens/s)"):format(doing, speed) or doing
end

--- What the user is waiting for, or what waits for them.
---@return string?
function M.activity()
  if session.state ~= "ready" then
    return STATES[session.state]
  elseif #questions.pending > 0 then
    return "Waiting for you"
  elseif session.status.activity then
    local progress = session.status.progress
    return with_speed(session.status.activity .. (progress and (" %d%%"):format(100 * progress) or ""))
  elseif next(session.running) then
    local call = vim.iter(session.transcript:standing("tool")):find(function(item)
      return item.open == true
    end)
    return call and "Running " .. call.event.tool or with_speed("Working")
  end
end

---@return string[]
local function facts()
  local status = session.status
  if not status then
    return {}
  end
  local used = status.contextWindow and ("%d%% context"):format(100 * status.contextTokens / status.contextWindow)
    or ("%.1fk tokens"):format(status.contextTokens / 1000)
  local parts = { status.mode, (status.contextEstimated and "~" or "") .. used, status.model }
  local host = (status.location or "in-process"):gsub(":%d+$", "")
  if not vim.list_contains({ "in-process", "localhost", "127.0.0.1" }, host) then -- The code leaves this machine.
    parts[#parts + 1] = "at " .. status.location
  end
  return parts
end

function M.text()
  local parts = facts()
  parts[#parts + 1] = M.activity()
  return table.concat(parts, " · ")
end

function M.winbar()
  local group = (#questions.pending > 0 or session.state == "stopped") and "AgentLsWarning" or "AgentLsTitle"
  local parts = vim.tbl_map(function(fact)
    return text.bar(fact, "AgentLsMuted")
  end, facts())
  if parts[3] then -- In a narrow window the model's name is cut, and the mode stays.
    parts[3] = "%<" .. parts[3]
  end
  local separator = text.bar(" · ", "AgentLsMuted")
  return text.bar((" %s "):format(M.activity() or "Agent"), group) .. "%=" .. table.concat(parts, separator) .. " "
end

return M
