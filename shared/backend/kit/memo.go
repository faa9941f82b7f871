package kit

import (
	"sync"
	"time"
)

// A Memo keeps answers for a while. The zero value is ready for use.
type Memo[Answer any] struct{ byKey sync.Map }

type memory[Answer any] struct {
	sync.Mutex
	answer Answer
	until  time.Time
}

// Get returns the answer for a key. If it has none, one caller at a time asks, and says how long the answer holds.
func (m *Memo[Answer]) Get(key string, ask func() (Answer, time.Duration, error)) (Answer, error) {
	stored, _ := m.byKey.LoadOrStore(key, &memory[Answer]{})
	known := stored.(*memory[Answer])
	known.Lock()
	defer known.Unlock()
	if time.Now().Before(known.until) {
		return known.answer, nil
	}
	answer, life, err := ask()
	if err == nil {
		known.answer, known.until = answer, time.Now().Add(life)
	}
	return answer, err
}

// Forget drops the answer for a key.
func (m *Memo[Answer]) Forget(key string) { m.byKey.Delete(key) }
