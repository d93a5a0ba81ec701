from t2017.cli.main import main

main()
