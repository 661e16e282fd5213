from unitdelta.cli import main

main()
