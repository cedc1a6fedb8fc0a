target_sources(forebay_tests PRIVATE
  formats/csv/bad_input_test.cpp formats/csv/columns_test.cpp formats/csv/dialect_test.cpp)
forebay_add_pytest(Csv.AgreesWithPython formats/csv/test_python_csv.py)
