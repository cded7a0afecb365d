from foldin.cli import main

main(prog_name="foldin")
