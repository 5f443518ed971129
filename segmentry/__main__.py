from segmentry.cli import main

main()
