package block

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// Kind classifies an error. It crosses the network, so its values never change.
type Kind uint8

// The kinds of error. A Kind is itself an error, for use with errors.Is.
const (
	ErrIO           Kind = 1 // anything without a better kind
	ErrNotFound     Kind = 2
	ErrExists       Kind = 3
	ErrNotDir       Kind = 4
	ErrIsDir        Kind = 5
	ErrNotEmpty     Kind = 6
	ErrInvalid      Kind = 7
	ErrNoSpace      Kind = 8
	ErrTooLarge     Kind = 9
	ErrNameTooLong  Kind = 10
	ErrNoAttribute  Kind = 11
	ErrBusy         Kind = 12 // another caller has it; trying again may work
	ErrInterrupted  Kind = 13
	ErrCorrupt      Kind = 14 // bytes do not match their checksums
	ErrUnreachable  Kind = 15 // no answer; a call may or may not have run
	ErrRefused      Kind = 16 // wrong secret, cluster, protocol or format
	ErrUnregistered Kind = 17 // the master has no session for the caller
	ErrClaimLost    Kind = 18 // the master no longer has the draft's claim
	ErrUnsupported  Kind = 19
	ErrLocked       Kind = 20 // someone else holds a file lock
	ErrTooManyLocks Kind = 21
	ErrPermission   Kind = 22
	ErrTooManyFiles Kind = 23
	ErrTooManyLinks Kind = 24
)

var kindText = map[Kind]string{
	ErrIO:           "input/output error",
	ErrNotFound:     "not found",
	ErrExists:       "already exists",
	ErrNotDir:       "not a directory",
	ErrIsDir:        "is a directory",
	ErrNotEmpty:     "directory not empty",
	ErrInvalid:      "invalid argument",
	ErrNoSpace:      "no space left",
	ErrTooLarge:     "too large",
	ErrNameTooLong:  "name too long",
	ErrNoAttribute:  "no such attribute",
	ErrBusy:         "busy",
	ErrInterrupted:  "interrupted",
	ErrCorrupt:      "checksum mismatch",
	ErrUnreachable:  "unreachable",
	ErrRefused:      "refused",
	ErrUnregistered: "not registered with the master",
	ErrClaimLost:    "claim on the draft was lost",
	ErrUnsupported:  "not supported",
	ErrLocked:       "locked",
	ErrTooManyLocks: "too many locks on one file",
	ErrPermission:   "permission denied",
	ErrTooManyFiles: "too many open files",
	ErrTooManyLinks: "too many links",
}

func (k Kind) Error() string {
	if text, ok := kindText[k]; ok {
		return text
	}
	return fmt.Sprintf("error kind %d", uint8(k))
}

// Errorf returns an error of this kind, with a message that names the cause.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Error is an error as it crosses the network.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Kind }

// Portable reduces a non-nil error to its kind and message, which can cross the network.
func Portable(err error) *Error { return &Error{Kind: KindOf(err), Message: err.Error()} }

// KindOf classifies a non-nil error. Of the system's errors, only those about space keep
// their meaning. For example, ENOENT from a file in the store must not tell a user that
// their own file is missing.
func KindOf(err error) Kind {
	var kind Kind
	switch {
	case errors.As(err, &kind):
		return kind
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return ErrNoSpace
	case errors.Is(err, context.Canceled):
		return ErrInterrupted
	default:
		return ErrIO
	}
}
