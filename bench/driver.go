package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// driver is the JVM that makes and checks the load. Its package-info.java describes the conversation.
type driver struct {
	command  *exec.Cmd
	commands io.Writer
	answers  *bufio.Scanner
}

func startDriver(ctx context.Context, tools toolchain) (*driver, error) {
	line, err := tools.driverCommand()
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &driver{command: command, commands: input, answers: bufio.NewScanner(output)}, nil
}

// do runs one command and returns its figures. It calls atMark at each of the command's marks, while the driver waits.
func (d *driver) do(command string, atMark func() error) (map[string]float64, error) {
	if _, err := fmt.Fprintln(d.commands, command); err != nil {
		return nil, err
	}
	for d.nextAnswer() {
		word, rest, _ := strings.Cut(d.answers.Text(), " ")
		switch word {
		case "done":
			return parseFigures(rest)
		case "mark":
			if err := atMark(); err != nil {
				return nil, err
			}
			if _, err := fmt.Fprintln(d.commands); err != nil {
				return nil, err
			}
		default:
			log.Println("  driver:", d.answers.Text())
		}
	}
	return nil, errors.Join(errors.New("the driver ended, for the reason above"), d.answers.Err())
}

// nextAnswer reads a line. It ends a driver that stays silent, as one does whose broker never answers a request.
func (d *driver) nextAnswer() bool {
	watchdog := time.AfterFunc(patience, func() {
		log.Println(errors.Join(fmt.Errorf("the driver has been silent for %v", patience), d.command.Process.Kill()))
	})
	defer watchdog.Stop()
	return d.answers.Scan()
}

// stop ends the driver, which holds nothing worth a clean exit. Any failure of its own has been reported by do.
func (d *driver) stop() error { return kill(d.command) }

// restart replaces a driver that has failed, or whose command was cut short.
func (d *driver) restart(ctx context.Context, tools toolchain) error {
	fresh, err := startDriver(ctx, tools)
	if err != nil {
		return err
	}
	err = d.stop()
	*d = *fresh
	return err
}

// kill ends a process and waits for it.
func kill(command *exec.Cmd) error {
	if err := command.Process.Kill(); err != nil {
		return err
	}
	var killed *exec.ExitError
	if err := command.Wait(); !errors.As(err, &killed) {
		return err
	}
	return nil
}

// parseFigures reads "name=number" words.
func parseFigures(text string) (map[string]float64, error) {
	figures := map[string]float64{}
	for word := range strings.FieldsSeq(text) {
		name, digits, _ := strings.Cut(word, "=")
		value, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return nil, fmt.Errorf("the driver's figure %q: %w", word, err)
		}
		figures[name] = value
	}
	return figures, nil
}
