--- The session in one line.
local questions = require("agent-ls.questions")
local session = require("agent-ls.session")
local text = require("agent-ls.text")
local usage = require("agent-ls.usage")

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
    local calls = vim.tbl_filter(function(item)
      return item.open == true
    end, session.transcript:standing("tool"))
    if #calls > 1 then
      return "Running " .. text.plural(#calls, "call")
    end
    return calls[1] and "Running " .. calls[1].event.tool or with_speed("Working")
  end
end

---@param word_usage fun(usage: agent_ls.Usage): string?
---@return string[]
local function facts(word_usage)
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
  parts[#parts + 1] = status.usage and word_usage(status.usage)
  return parts
end

function M.text()
  local parts = facts(usage.in_brief)
  parts[#parts + 1] = M.activity()
  return table.concat(parts, " · ")
end

function M.winbar()
  local group = (#questions.pending > 0 or session.state == "stopped") and "AgentLsWarning" or "AgentLsTitle"
  local has_room = vim.fn.strwidth(M.text()) + #" Agent  " <= vim.fn.winwidth(0) -- The model matters more than tokens.
  local parts = vim.tbl_map(function(fact)
    return text.bar(fact, "AgentLsMuted")
  end, facts(has_room and usage.in_brief or usage.cost))
  if parts[3] then -- In a narrow window the model's name is cut, and the mode stays.
    parts[3] = "%<" .. parts[3]
  end
  local separator = text.bar(" · ", "AgentLsMuted")
  return text.bar((" %s "):format(M.activity() or "Agent"), group) .. "%=" .. table.concat(parts, separator) .. " "
end

return M
