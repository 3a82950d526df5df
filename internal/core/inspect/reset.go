package inspect

// ForgetRemoved drops from the totals the traffic of destinations that have gone.
func (in *Inspector) ForgetRemoved() {
	r := in.broker.Lock()
	defer r.Unlock()
	in.removed = Figures{}
}
