package main

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"
)

var verbatimStrings = kong.KindMapper(reflect.String, verbatim(func(arg string) string { return arg }))

// verbatim reads a string without kong's detour through JSON, which would
// mangle a file name that is not UTF-8.
func verbatim(convert func(string) string) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("string")
		if text := token.String(); err == nil && text != "" {
			target.SetString(convert(text))
		}
		return err
	}
}

// amount is a number of bytes. Its units are binary however they are spelt, as
// in Spark and the JVM.
type amount int64

func (a *amount) UnmarshalText(text []byte) error {
	bytes, err := parseBytes(text, 1, "1")
	*a = amount(bytes)
	return err
}

// size is an amount of at least 1 MiB, for a budget.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := parseBytes(text, units.MiB, "1MiB")
	*s = size(bytes)
	return err
}

func parseBytes(text []byte, least int64, leastText string) (int64, error) {
	bytes, err := units.RAMInBytes(strings.TrimSpace(string(text)))
	if err != nil || bytes < least || bytes > units.PiB {
		return 0, fmt.Errorf("%q is not a size from %s to 1PiB, such as 512MiB or 4G", text, leastText)
	}
	return bytes, nil
}

// number is decimal even with leading zeros, as in block names and from `seq -w`.
type number uint64

func (n *number) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 63)
	*n = number(value)
	if err != nil {
		return fmt.Errorf("%q is not a whole number", text)
	}
	return nil
}

// timeLimit is a duration, or 0 for none.
type timeLimit time.Duration

func (l *timeLimit) UnmarshalText(text []byte) error {
	duration, err := str2duration.ParseDuration(strings.ToLower(strings.TrimSpace(string(text))))
	*l = timeLimit(duration)
	if err != nil || duration < 0 {
		return fmt.Errorf("%q is not a time such as 30s or 5m", text)
	}
	return nil
}

// deadline gives the zero time for no limit.
func (l timeLimit) deadline() time.Time {
	if l == 0 {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(l))
}

// popTexts takes one value of a flag, or the list that a configuration file has for it.
func popTexts(ctx *kong.DecodeContext, what string) (texts []string, _ error) {
	token, err := ctx.Scan.PopValue(what)
	if err != nil {
		return nil, err
	}
	if list, isList := token.Value.([]any); isList {
		for _, item := range list {
			texts = append(texts, fmt.Sprint(item))
		}
		return texts, nil
	}
	return []string{token.String()}, nil
}
