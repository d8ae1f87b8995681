from habitcast.cli.main import run

run()
