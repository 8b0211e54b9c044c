from gpurep.cli import main

main()
