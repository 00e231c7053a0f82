from troth.frontends.cli.main import main

main()
