package main

import "slices"

// sharedLog is one writer's view of a log that every node keeps open to append.
type sharedLog struct {
	logFile
	first   int  // the writer's serial numbers are the serialsPerFile from this one on
	creates bool // this writer makes the file for all
}

func (s *sharedLog) create(at *node) error {
	if !s.creates {
		return nil
	}
	defer func() { s.isNew = false }() // to open it with O_TRUNC would drop the others' records
	return s.logFile.create(at)
}

func (s *sharedLog) read(at *node, mode readMode) ([]int, error) {
	serials, err := s.logFile.read(at, mode)
	return slices.DeleteFunc(serials, func(serial int) bool { return serial < s.first || serial >= s.first+serialsPerFile }), err
}
