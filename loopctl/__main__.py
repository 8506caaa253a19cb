from loopctl.cli.main import main

main()
