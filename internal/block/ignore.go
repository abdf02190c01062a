package block

import "errors"

// IgnoreNotFound returns nil for ErrNotFound, and any other error as it is.
func IgnoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// IgnoreNoSpace returns nil for an error of the kind ErrNoSpace, and any other as it is.
func IgnoreNoSpace(err error) error {
	if KindOf(err) == ErrNoSpace {
		return nil
	}
	return err
}
