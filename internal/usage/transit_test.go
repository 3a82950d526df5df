package usage

import "testing"

func TestTryEnterRefusesWhereEnterWouldWaitAndKeepsNoTurn(t *testing.T) {
	var s Serial
	s.SetLimit(1)
	if !s.TryEnter() || s.TryEnter() {
		t.Fatal("not exactly one had the turn")
	}
	s.Add(1)
	s.Leave()
	if s.TryEnter() {
		t.Fatal("it entered a full meter")
	}
	s.Add(-1)
	if !s.TryEnter() {
		t.Error("a refusal kept the turn")
	}
}
