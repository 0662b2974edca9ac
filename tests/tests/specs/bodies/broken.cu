// The third line has a mistake.
target[0] = 1;
target[1] = missing_in_file;
