package main

import (
	"bufio"
	"maps"
	"strings"
	"testing"
)

func converse(answers string) (figures map[string]float64, sent string, marks int, err error) {
	var commands strings.Builder
	load := driver{commands: &commands, answers: bufio.NewScanner(strings.NewReader(answers))}
	figures, err = load.do("flow", func() error { marks++; return nil })
	return figures, commands.String(), marks, err
}

func TestEachMarkIsAnsweredAndTheFiguresAreReturned(t *testing.T) {
	figures, sent, marks, err := converse("mark\nmark\ndone messages=12 seconds=2.5E-1\n")
	if err != nil || marks != 2 || sent != "flow\n\n\n" {
		t.Errorf("got %d marks, sent %q, error %v", marks, sent, err)
	}
	if want := map[string]float64{"messages": 12, "seconds": 0.25}; !maps.Equal(figures, want) {
		t.Errorf("got %v, want %v", figures, want)
	}
}

func TestADriverThatEndsEarlyOrGarblesGivesNoFigures(t *testing.T) {
	for _, answers := range []string{"", "mark\n", "done messages\n"} {
		if figures, _, _, err := converse(answers); err == nil {
			t.Errorf("%q gave %v", answers, figures)
		}
	}
}
