from obsval._cli.main import main

main()
