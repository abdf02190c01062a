package main

import (
	"fmt"
	"os"
	"os/exec"
)

// output runs a program with a file as its input, and returns what it printed.
func output(input, program string, args ...string) ([]byte, error) {
	file, err := os.Open(input)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdin = file
	return outputOf(cmd)
}

// outputIn runs a command in a directory, and returns what it printed.
func outputIn(dir string, command ...string) ([]byte, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	return outputOf(cmd)
}

// outputOf runs a command in the C locale, and without this machine's settings for git.
func outputOf(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd.Args[0], err)
	}
	return printed, nil
}
