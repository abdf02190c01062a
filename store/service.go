package store

// DisksOutOfService counts the disks that are missing or failing, whose copies are
// not listed but may come back.
func (s *Store) DisksOutOfService() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.disks {
		if d.vol == nil {
			count++
		}
	}
	return count
}
