from memoryhub.cli.main import main

main()
