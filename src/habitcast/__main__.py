from habitcast.cli.main import main

main()
