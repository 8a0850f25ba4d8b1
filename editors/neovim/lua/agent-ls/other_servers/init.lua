--- Lets agent-ls use the language servers that Neovim is running. It never starts one, and loads no buffer.
return {
  ask = require("agent-ls.other_servers.code").ask,
  diagnostics = require("agent-ls.other_servers.diagnostics").collect,
  tell_of_changes = require("agent-ls.other_servers.changes").tell,
}
