from nmt.cli.app import main

main()
