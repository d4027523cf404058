from foxhunt_tui.cli.main import main

main()
