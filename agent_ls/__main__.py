from agent_ls.cli import main

main()
