package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// results are the samples of one invocation, as saved.
type results struct {
	Sizes   Sizes                             `json:"sizes"`
	Samples map[contestant]map[string]samples `json:"samples"` // by sampleKey
	// Failures say, by sampleKey, why a figure has no samples.
	Failures map[contestant]map[string]string `json:"failures,omitempty"`
	merged   bool                             // some samples come from other invocations
	notes    []string                         // about the brokers that were skipped
}

func newResults(sizes Sizes) *results {
	return &results{Sizes: sizes, Samples: map[contestant]map[string]samples{}, Failures: map[contestant]map[string]string{}}
}

func sampleKey(w workload, f figure) string { return w.name + "/" + f.name }

func (r *results) add(entrant contestant, key string, values ...float64) {
	if r.Samples[entrant] == nil {
		r.Samples[entrant] = map[string]samples{}
	}
	r.Samples[entrant][key] = append(r.Samples[entrant][key], values...)
}

// fail puts an outcome in place of whatever samples a workload has yielded.
func (r *results) fail(entrant contestant, w workload, outcome string) {
	for _, f := range w.figures {
		r.setFailure(entrant, sampleKey(w, f), outcome)
	}
}

func (r *results) setFailure(entrant contestant, key, outcome string) {
	if r.Failures[entrant] == nil {
		r.Failures[entrant] = map[string]string{}
	}
	r.Failures[entrant][key] = outcome
	delete(r.Samples[entrant], key)
}

func (r *results) lacks(entrant contestant, key string) bool {
	return len(r.Samples[entrant][key]) == 0 && r.Failures[entrant][key] == ""
}

// save writes a file whose name sorts by time.
func (r *results) save(folder string, now time.Time) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	path := filepath.Join(folder, now.UTC().Format("20060102-150405")+".json")
	log.Println("saving", path)
	return os.WriteFile(path, text, 0o600)
}

// mergeSaved takes, for each figure of the brokers that did not run, the latest samples saved with the same sizes.
func (r *results) mergeSaved(folder string, ran []contestant) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		saved, err := loadResults(filepath.Join(folder, entry.Name()))
		if err != nil {
			return err
		}
		for _, entrant := range contestants {
			if slices.Contains(ran, entrant) || saved.Sizes.asSeenBy(entrant) != r.Sizes.asSeenBy(entrant) {
				continue
			}
			for key, values := range saved.Samples[entrant] {
				if r.lacks(entrant, key) {
					r.add(entrant, key, values...)
					r.merged = true
				}
			}
			for key, outcome := range saved.Failures[entrant] {
				if r.lacks(entrant, key) {
					r.setFailure(entrant, key, outcome)
					r.merged = true
				}
			}
		}
	}
	if !r.merged {
		return fmt.Errorf("-merge: %s has no results of other brokers with the same sizes, store and security", folder)
	}
	return nil
}

// asSeenBy leaves out what does not concern a broker.
func (s Sizes) asSeenBy(entrant contestant) Sizes {
	s.Scale = max(s.Scale, 1) // A file may lack it.
	if !entrant.isGodwit() {
		s.GodwitBacklog = 0
	}
	return s
}

func loadResults(path string) (*results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var saved results
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &saved, nil
}

// samples are the values of one figure, one from each run. The statistics need at least one.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) mean() (mean float64) {
	for _, value := range s {
		mean += value / float64(len(s))
	}
	return mean
}

// spread is half the range, as a fraction of the median.
func (s samples) spread() float64 {
	return (slices.Max(s) - slices.Min(s)) / 2 / s.median()
}
