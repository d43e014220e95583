// A 3-D FFT of several fields, in plain MPI and FFTW. Each rank holds a slab of x planes. While one
// field is transposed to slabs of y, the rank transforms the next field's planes and finishes the
// previous field along x.
#include <fftw3.h>
#include <mpi.h>

#include <algorithm>
#include <complex>
#include <cstdio>
#include <memory>
#include <numbers>

#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"
#include "common/sys/error.hpp"

namespace dpuo::bench {
namespace {

using Complex = std::complex<double>;
using Array = std::vector<Complex>;
using Plan = std::unique_ptr<fftw_plan_s, decltype(&fftw_destroy_plan)>;

fftw_complex* raw(Complex* data) {
  return reinterpret_cast<fftw_complex*>(data);
}

class Transform {
 public:
  explicit Transform(const Settings& settings)
      : n_(settings.points),
        slab_(n_ / world_size()),
        first_(slab_ * world_rank()),
        poll_(settings.poll),
        plane_(n_ * n_),
        fields_(settings.fields, Array(slab_ * n_ * n_)),
        spectra_(fields_),
        send_(kInFlight, fields_[0]),
        recv_(send_),
        // Without measuring, so that every run does the same work.
        along_yz_(fftw_plan_dft_2d(settings.points, settings.points, raw(fields_[0].data()),
                                   raw(plane_.data()), FFTW_FORWARD, FFTW_ESTIMATE),
                  fftw_destroy_plan),
        along_x_(fftw_plan_many_dft(1, &settings.points, settings.points, raw(plane_.data()),
                                    nullptr, settings.points, 1, raw(spectra_[0].data()), nullptr,
                                    settings.points, 1, FFTW_FORWARD, FFTW_ESTIMATE),
                 fftw_destroy_plan) {
    for (size_t field = 0; field < fields_.size(); ++field) fill(field);
  }

  // Without transposes the result is wrong, but the time is that of the computation alone.
  void run(bool transposes) {
    const int count = static_cast<int>(slab_ * slab_ * n_);
    for (size_t step = 0; step < fields_.size() + kInFlight - 1; ++step) {
      if (step < fields_.size()) {
        const size_t slot = step % kInFlight;
        transform_planes(fields_[step], send_[slot]);
        if (transposes) {
          MPI_Ialltoall(send_[slot].data(), count, MPI_C_DOUBLE_COMPLEX, recv_[slot].data(), count,
                        MPI_C_DOUBLE_COMPLEX, MPI_COMM_WORLD, &requests_[slot]);
        }
      }
      if (step + 1 >= kInFlight) {
        const size_t field = step + 1 - kInFlight;
        MPI_Wait(&requests_[field % kInFlight], MPI_STATUS_IGNORE);
        transform_columns(recv_[field % kInFlight], spectra_[field]);
      }
    }
  }

  // Each field is one plane wave, so its spectrum is one peak.
  void check() const {
    const auto volume = static_cast<double>(n_ * n_ * n_);
    for (size_t field = 0; field < fields_.size(); ++field) {
      const Wave k = wave(field);
      for (size_t i = 0; i < spectra_[field].size(); ++i) {
        const bool peak = (first_ * n_ * n_ + i) == (k.y * n_ + k.x) * n_ + k.z;
        if (!(std::norm(spectra_[field][i] / volume - (peak ? 1.0 : 0.0)) < 1e-20)) {
          fail(Errc::invalid, "rank {}: the spectrum of field {} is wrong at {}", world_rank(),
               field, i);
        }
      }
    }
  }

 private:
  static constexpr size_t kInFlight = 3;

  struct Wave {
    size_t x, y, z;
  };

  [[nodiscard]] Wave wave(size_t field) const {
    return {(field + 1) % n_, (field * 37 + 2) % n_, (field * 5 + 3) % n_};
  }

  void fill(size_t field) {
    Array roots(n_);
    for (size_t i = 0; i < n_; ++i)
      roots[i] =
          std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(n_));
    const Wave k = wave(field);
    Complex* point = fields_[field].data();
    for (size_t x = first_; x < first_ + slab_; ++x) {
      for (size_t y = 0; y < n_; ++y) {
        for (size_t z = 0; z < n_; ++z) *point++ = roots[(k.x * x + k.y * y + k.z * z) % n_];
      }
    }
  }

  // From [x][y][z] to [peer][x][the peer's y][z].
  void transform_planes(Array& field, Array& send) {
    const size_t rows = slab_ * n_;
    for (size_t x = 0; x < slab_; ++x) {
      fftw_execute_dft(along_yz_.get(), raw(&field[x * n_ * n_]), raw(plane_.data()));
      for (size_t peer = 0; peer < n_ / slab_; ++peer) {
        std::copy_n(&plane_[peer * rows], rows, &send[(peer * slab_ + x) * rows]);
      }
      poll();
    }
  }

  // From [x][y][z] to [y][x][z].
  void transform_columns(const Array& recv, Array& spectrum) {
    for (size_t y = 0; y < slab_; ++y) {
      for (size_t x = 0; x < n_; ++x) std::copy_n(&recv[(x * slab_ + y) * n_], n_, &plane_[x * n_]);
      fftw_execute_dft(along_x_.get(), raw(plane_.data()), raw(&spectrum[y * n_ * n_]));
      poll();
    }
  }

  void poll() {
    int done = 0;
    if (poll_) MPI_Testall(kInFlight, requests_.data(), &done, MPI_STATUSES_IGNORE);
  }

  size_t n_;
  size_t slab_;
  size_t first_;
  bool poll_;
  Array plane_;
  std::vector<Array> fields_;
  std::vector<Array> spectra_;
  std::vector<Array> send_;
  std::vector<Array> recv_;
  std::vector<MPI_Request> requests_ = std::vector<MPI_Request>(kInFlight, MPI_REQUEST_NULL);
  Plan along_yz_;
  Plan along_x_;
};

}  // namespace

void fft(const Settings& settings) {
  if (settings.points % world_size() != 0) {
    fail(Errc::invalid, "--points {} is not a multiple of the {} ranks", settings.points,
         world_size());
  }
  Transform transform(settings);
  if (!settings.cold) {
    transform.run(true);
    transform.check();
  }

  const StartLine line;
  const auto time = [&](bool transposes) {
    const double begin = line.wait();
    transform.run(transposes);
    return largest_of_all_ranks(now() - begin) / 1e3;
  };
  std::vector<double> compute(settings.repeats);
  std::vector<double> total(settings.repeats);
  for (int repeat = 0; repeat < settings.repeats; ++repeat) {
    compute[repeat] = time(false);
    total[repeat] = time(true);
  }
  transform.check();

  if (world_rank() != 0) return;
  std::printf(settings.csv
                  ? "points,fields,ranks,total_ms,compute_ms\n%d,%d,%d,%.1f,%.1f\n"
                  : "FFT of %d^3 points, %d fields, %d ranks: %.1f ms, of which computation "
                    "%.1f ms. The result was right.\n",
              settings.points, settings.fields, world_size(), median(total), median(compute));
}

}  // namespace dpuo::bench
