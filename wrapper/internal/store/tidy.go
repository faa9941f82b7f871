package store

import (
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"time"
)

const (
	// KeepRecords is how long the record of every settled race lasts.
	KeepRecords = 30 * 24 * time.Hour
	// keepPeerJobs is longer, because only the record can tell sacct how a job ended that a peer won.
	keepPeerJobs = 365 * 24 * time.Hour
	// draftLife is how long the draft of a shim that was killed stays.
	draftLife   = 24 * time.Hour
	reserveSize = 128 << 10
)

// Tidy removes, at most once a day, the records of races that were settled long ago.
func (s Store) Tidy(now time.Time) {
	mark := s.file("tidied")
	if now.Sub(written(mark)) < 24*time.Hour || touch(mark) != nil {
		return
	}
	s.tidyNotices(now.Add(-KeepRecords))
	entries, _ := os.ReadDir(s.file("races"))
	for _, entry := range entries {
		r := s.Race(entry.Name())
		info, err := entry.Info()
		if err == nil && r.Key[0] == '.' && now.Sub(info.ModTime()) > draftLife {
			os.RemoveAll(r.file(""))
		}
		if err != nil || now.Sub(info.ModTime()) < KeepRecords || r.IsActive() {
			continue
		}
		if _, err := r.Record(); errors.Is(err, ErrNewerFormat) {
			continue
		}
		if _, onPeer := r.PeerJob(); !onPeer && !exists(r.file("tasks")) || now.Sub(info.ModTime()) > keepPeerJobs {
			os.Remove(r.listing())
			os.RemoveAll(r.file(""))
		}
		r.dropKept(info.ModTime())
	}
}

// ActiveTokens returns the names with which the attempts of all unsettled races begin.
func (s Store) ActiveTokens() (tokens []string) {
	active, _ := s.Active()
	for key := range active {
		tokens = append(tokens, s.Race(key).token())
	}
	return tokens
}

func (s Store) reserve() string { return s.file("reserve") }

// Reserve sets some room aside, which WithReserve gives back so that a full disk can still be reported.
func (s Store) Reserve() {
	if exists(s.reserve()) {
		return
	}
	// A filesystem that compresses would set nothing aside for zeros.
	filling := make([]byte, reserveSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filling)
	if os.WriteFile(s.reserve(), filling, 0o600) != nil {
		os.Remove(s.reserve())
	}
}

// WithReserve makes a write. If the disk is full and there is a reserve, it gives that back and tries once more.
func (s Store) WithReserve(write func() error) error {
	err := write()
	if full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); full && os.Remove(s.reserve()) == nil {
		return write()
	}
	return err
}
