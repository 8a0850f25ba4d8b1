--- Words the tokens and the cost of a turn or a conversation.
local M = {}

---@class agent_ls.Usage
---@field inputTokens integer
---@field outputTokens integer
---@field cachedTokens? integer
---@field cost? number In US dollars, if the price is known.

---@param count integer
---@return string
local function short(count)
  if count < 1000 then
    return tostring(count)
  end
  return count < 999950 and ("%.1fk"):format(count / 1e3) or ("%.1fM"):format(count / 1e6)
end

---@param usage agent_ls.Usage
---@return string?
function M.cost(usage)
  return usage.cost and (usage.cost > 0 and usage.cost < 0.1 and "$%.4f" or "$%.2f"):format(usage.cost)
end

---@param usage agent_ls.Usage
---@return string
function M.in_full(usage)
  local cached = (usage.cachedTokens or 0) > 0 and (" (%s cached)"):format(short(usage.cachedTokens)) or ""
  local tokens = ("%s in%s, %s out"):format(short(usage.inputTokens), cached, short(usage.outputTokens))
  return table.concat({ tokens, M.cost(usage) }, " · ")
end

---@param usage agent_ls.Usage
---@return string
function M.in_brief(usage)
  return table.concat({ short(usage.inputTokens + usage.outputTokens) .. " used", M.cost(usage) }, " · ")
end

return M
