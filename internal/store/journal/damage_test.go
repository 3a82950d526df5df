package journal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

// spoil flips a bit in the first place where a segment has text, and returns that place.
func spoil(t *testing.T, d *simulated.Disk, text string) (name string, offset int64) {
	t.Helper()
	for name, node := range d.Names {
		if at := bytes.Index(node.Data, []byte(text)); at >= 0 && strings.HasSuffix(name, segmentSuffix) {
			node.Data[at] ^= 1
			return name, int64(at)
		}
	}
	t.Fatalf("no segment has %q", text)
	return "", 0
}

func expectDamage(t *testing.T, err error, name string) (offset int64) {
	t.Helper()
	var damage *DamageError
	if !errors.As(err, &damage) || damage.File != name || !strings.Contains(err.Error(), "godwit repair") {
		t.Fatalf("got %v, want damage to %s", err, name)
	}
	return damage.Offset
}

// expectRefusal checks that the journal does not open, for damage to the named file, and changes no file.
func expectRefusal(t *testing.T, d *simulated.Disk, name string) (offset int64) {
	t.Helper()
	d.Before = func(operation, name string) error {
		if !strings.HasPrefix(operation, "sync") {
			t.Errorf("%s %s in a damaged journal", operation, name)
		}
		return nil
	}
	defer func() { d.Before = nil }()
	_, err := open(d, simulatedOptions(8<<10))
	return expectDamage(t, err, name)
}

// mend repairs a disk, checks that a second repair finds nothing, and starts the journal.
func mend(t *testing.T, d *simulated.Disk) (Report, *rig) {
	t.Helper()
	report, err := repair(d)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := repair(d); err != nil || len(again.Damage) > 0 || again.Messages != report.Messages {
		t.Fatalf("after\n%v\na second repair gave\n%v\nand %v", report, again, err)
	}
	return report, start(t, d, simulatedOptions(8<<10))
}

func (r *rig) expectKeys(backlog store.BacklogID, keys []store.Key) {
	r.t.Helper()
	if got := r.Contents.Backlogs[backlog].Keys.ToArray(); !slices.Equal(got, keys) {
		r.t.Fatalf("backlog %d has %v, want %v", backlog, got, keys)
	}
	r.expectIntact(keys)
}

func expectLost(t *testing.T, report Report, keys ...store.Key) {
	t.Helper()
	var lost []store.Key
	for _, loss := range report.Lost {
		lost = append(lost, loss.Keys.ToArray()...)
	}
	if !slices.Equal(lost, keys) {
		t.Errorf("reported %v as lost, want %v:\n%v", lost, keys, report)
	}
}

func TestTornTailIsCutOffAndNeverComesBack(t *testing.T) {
	options := simulatedOptions(8 << 10)
	options.NoSync = true
	simulate(t, options, func(t *testing.T, r *rig) {
		keys := r.sendMany(4, 1)
		d := r.kill()
		spoil(t, d, label(keys[1]))
		// The same message again ends exactly where the intact groups behind the torn one began.
		r = start(t, d, options)
		r.expectKeys(1, keys[:1])
		r.sendMany(1, 1)
		start(t, r.kill(), options).expectKeys(1, keys[:2])
	})
}

func TestDamageToConfirmedDataStopsTheStart(t *testing.T) {
	for proof, after := range map[string]func(*rig){
		"a later group":   func(r *rig) { r.sendMany(1, 1) },
		"a moment's rest": func(*rig) { time.Sleep(3 * tickPeriod) },
		"a clean close":   func(r *rig) { r.Stop() },
	} {
		t.Run(proof, func(t *testing.T) {
			simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
				keys := r.sendMany(3, 1)
				after(r)
				d := r.kill()
				name, offset := spoil(t, d, label(keys[2]))
				if named := expectRefusal(t, d, name); named > offset || named < offset-100 {
					t.Errorf("named offset %d for damage at %d", named, offset)
				}
			})
		})
	}
}

func TestReadNamesADamagedMessageAndRepairLosesOnlyThat(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(30, 1)
		r.rest()
		d := r.kill()
		name, _ := spoil(t, d, label(keys[3]))
		damaged := bytes.Clone(d.Names[name].Data)
		r = start(t, d, simulatedOptions(8<<10))
		expectDamage(t, r.Read(keys, func(store.Key, byte, []byte) bool { return true }), name)
		// Rewriting the segment would run into the damage, which must not stop the journal.
		r.consume(1, slices.Concat(keys[:2], keys[4:7]))
		r.rest()
		r.expectIntact(keys[7:])
		r.Stop()

		report, r := mend(t, d)
		expectLost(t, report, keys[3])
		r.expectKeys(1, slices.Concat(keys[2:3], keys[7:]))
		if len(report.KeptAside) != 1 || !bytes.Equal(d.Names[report.KeptAside[0]].Data, damaged) || len(report.Unidentified) > 0 {
			t.Errorf("reported\n%v", report)
		}
	})
}

func TestRepairAppliesNoHalfOfABatch(t *testing.T) {
	for _, spoiled := range []string{"opening", "middle", "closing"} {
		simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
			keys := r.sendMany(2, 1)
			batch := r.Do(&store.Batch{
				Adds:    []store.Add{r.Message("opening", 2), r.Message("middle", 2), r.Message("closing", 2)},
				Removes: []store.Ref{{Backlog: 1, Key: keys[0]}},
			})
			keys = append(keys, r.sendMany(2, 1)...)
			d := r.kill()
			spoil(t, d, spoiled)
			report, r := mend(t, d)
			r.expectKeys(1, keys)
			r.expectKeys(2, nil)
			var siblings []store.Key
			for _, add := range batch.Adds {
				if string(add.Payload) != spoiled {
					siblings = append(siblings, add.Sequence)
				}
			}
			expectLost(t, report, siblings...)
			if report.DiscardedBatches != 1 || len(report.Unidentified) != 1 {
				t.Errorf("reported\n%v", report)
			}
		})
	}
}

func TestMissingSegmentIsNamed(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(28, 1)
		whole := r.kill()
		for number := uint64(1); number <= 4; number++ {
			d := whole.AfterKill()
			gone := d.Names[segmentName(number)].Data
			delete(d.Names, segmentName(number))
			expectRefusal(t, d, segmentName(number))
			report, r := mend(t, d)
			r.expectKeys(1, slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return bytes.Contains(gone, []byte(label(key))) }))
			if !slices.Equal(report.Damage, []Damage{{File: segmentName(number)}}) {
				t.Errorf("reported\n%v", report)
			}
		}
	})
}

func TestLostOrDamagedIndexIsRebuilt(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(40, 1)
		r.rest()
		whole := r.kill()
		d := whole.AfterKill()
		delete(d.Names, indexName(1))
		d.Names[indexName(2)].Data[fileHeaderBytes+50] ^= 1
		d.Names[indexName(3)].Data = d.Names[indexName(3)].Data[:fileHeaderBytes+5]
		d.Names[indexName(4)].Data = bytes.Clone(d.Names[indexName(5)].Data)
		start(t, d, simulatedOptions(8<<10)).expectKeys(1, keys)
		for number := uint64(1); number <= 4; number++ {
			if name := indexName(number); !bytes.Equal(d.Names[name].Data, whole.Names[name].Data) {
				t.Errorf("%s was not restored", name)
			}
		}
	})
}

func TestRepairDoesWithoutTheCheckpoint(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		// The segment that defined the backlogs is long gone.
		r.consume(1, r.sendMany(20, 1))
		r.rest()
		keys := r.sendMany(30, 2)
		r.consume(2, keys[28:])
		r.Stop()
		d := r.kill()
		delete(d.Names, checkpointName)
		expectRefusal(t, d, checkpointName)
		report, r := mend(t, d)
		r.expectKeys(2, keys[:28])
		if !slices.Equal(report.Rebuilt, []store.BacklogID{1, 2}) || string(r.Contents.Backlogs[1].Definition) != "backlog" {
			t.Errorf("reported\n%v", report)
		}
	})
}

func TestAnotherVersionIsNeitherOpenedNorRepaired(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		for _, name := range []string{checkpointName, segmentName(1)} {
			d := r.kill()
			header := d.Names[name].Data
			header[7]++
			little.PutUint32(header[20:], crc32.Checksum(header[:20], castagnoli))
			_, openErr := open(d, simulatedOptions(8<<10))
			if _, err := repair(d); !errors.Is(err, ErrVersion) || !errors.Is(openErr, ErrVersion) {
				t.Errorf("%s: got %v and %v", name, openErr, err)
			}
		}
	})
}

// playedDisk returns a closed journal that has been through a workload.
func playedDisk(t *testing.T, seed uint64) (*simulated.Disk, *storetest.Model) {
	r, workload := start(t, simulated.New(), simulatedOptions(4<<10)), storetest.NewWorkload(seed)
	for range 200 {
		r.Play(workload.Next(), func() {})
		synctest.Wait()
	}
	r.Stop()
	return r.kill(), workload.Model
}

func TestNoBitFlipGoesUnnoticedOrCostsMoreThanItsMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole, model := playedDisk(t, 7)
		want, random := model.Contents(), rand.New(rand.NewPCG(7, 7))
		for _, name := range slices.Sorted(maps.Keys(whole.Names)) {
			for offset := 0; offset < len(whole.Names[name].Data) && name != reserveName; offset += 1 + random.IntN(5+offset/8) {
				d := whole.AfterKill()
				d.Names[name].Data[offset] ^= 1 << random.IntN(8)
				if j, err := open(d.AfterKill(), simulatedOptions(4<<10)); err != nil {
					expectDamage(t, err, name)
				} else if r := drive(t, j); storetest.Describe(r.Contents) != storetest.Describe(want) {
					t.Fatalf("%s at %d: opened with other contents", name, offset)
				} else if err := errors.Join(model.CheckPayloads(r, want), r.Close()); err != nil {
					expectDamage(t, err, name)
				}
				report, r := mend(t, d)
				if err := errors.Join(checkRepair(report, r.Contents, want), model.CheckPayloads(r, r.Contents), r.Close()); err != nil {
					t.Fatalf("%s at %d: %v\n%v", name, offset, err, report)
				}
			}
		}
	})
}

// checkRepair checks that the report accounts for each difference, and that at most one message is lost.
func checkRepair(report Report, got, want store.Contents) error {
	var sequences store.Keys
	for id, backlog := range want.Backlogs {
		found, ok := got.Backlogs[id]
		if !ok || !bytes.Equal(found.Definition, backlog.Definition) {
			return errors.New("a definition is lost")
		}
		accounted := found.Keys.Clone()
		for _, loss := range report.Lost {
			if loss.Backlog == id {
				accounted.Or(loss.Keys)
				sequences.Add(store.SequenceOf(loss.Keys.Minimum()))
				sequences.Add(store.SequenceOf(loss.Keys.Maximum()))
			}
		}
		if slices.Contains(report.Rebuilt, id) {
			accounted.And(backlog.Keys)
		}
		if !accounted.Equals(backlog.Keys) {
			return errors.New("the keys differ")
		}
	}
	if sequences.GetCardinality() > 1 || len(got.Backlogs) != len(want.Backlogs) {
		return errors.New("too much has changed")
	}
	return nil
}

func TestInterruptedRepairCanBeRunAgain(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(29, 1)
		d, random := r.kill(), rand.New(rand.NewPCG(1, 1))
		spoil(t, d, label(keys[2]))
		spoil(t, d, label(keys[26]))
		for _, node := range d.Names {
			node.Settle()
		}
		var crashes []*simulated.Disk
		d.Before = func(string, string) error {
			crashes = append(crashes, d.AfterPowerCut(random), d.AfterKill())
			return nil
		}
		if _, err := repair(d); err != nil {
			t.Fatal(err)
		}
		for _, left := range crashes {
			_, r := mend(t, left)
			r.expectKeys(1, slices.Concat(keys[:2], keys[3:26], keys[27:]))
		}
	})
}
