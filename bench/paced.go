package main

import "time"

// pacedSender sends a burst in each period, and makes up for those that are late.
type pacedSender struct {
	sender
	period      time.Duration
	burst, sent int
	due         time.Time
}

// paced limits a sender to a rate in messages a second, counted from its first.
func paced(out sender, rate, burst int) sender {
	return &pacedSender{sender: out, burst: burst, period: time.Second * time.Duration(burst) / time.Duration(rate)}
}

func (p *pacedSender) send(body []byte) error {
	if p.sent == 0 {
		p.due = time.Now()
	}
	if p.sent%p.burst == 0 {
		if time.Now().Before(p.due) {
			if err := p.flush(); err != nil {
				return err
			}
			time.Sleep(time.Until(p.due))
		}
		p.due = p.due.Add(p.period)
	}
	p.sent++
	return p.sender.send(body)
}
