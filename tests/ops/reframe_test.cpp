// The host side of reframing: subject selection, path planning and bar detection.
#include <random>

#include "ops/fixture.h"
#include "ops/reframe/bar_detector.h"
#include "ops/reframe/reframer.h"

namespace cudafilters::test::reframe_test {
namespace {

constexpr Rect kPicture{0, 0, 1280, 720};
constexpr double kWindowWidth = 405;
constexpr int kLookAheadFrameCounts[] = {0, 30};

using Objects = std::vector<DetectedObject>;

DetectedObject make_face(double center_x, int size = 100, int center_y = 300) {
  return {{static_cast<int>(center_x) - size / 2, center_y - size / 2, size, size}, true};
}

struct Clip {
  int frame_count;
  std::function<Objects(int)> get_objects;
  int scene_cut_index = 0;
  double aspect_ratio = 9.0 / 16;
  int frame_rate = 30;
};

std::vector<Window> plan_windows(const Clip& clip, int look_ahead_frame_count,
                                 const Reframer::Settings& settings = {}) {
  Reframer reframer;
  std::vector<Window> windows;
  for (int frame = 0; frame < clip.frame_count + look_ahead_frame_count; ++frame) {
    if (frame < clip.frame_count) {
      const Objects objects = clip.get_objects(frame);
      reframer.push_frame({.delta_ns = kSecond / clip.frame_rate,
                           .picture_area = kPicture,
                           .has_scene_cut = frame == 0 || frame == clip.scene_cut_index,
                           .objects = objects});
    }
    if (frame >= look_ahead_frame_count) windows.push_back(reframer.pop_window(clip.aspect_ratio, settings));
  }
  return windows;
}

// Returns the distance from `face` to the nearer side of `window`, which is negative if that cuts it.
double get_room(const Window& window, const DetectedObject& face) {
  return min(face.area.x - window.x, window.x + window.width - face.area.right());
}

std::vector<int> find_moves(const std::vector<Window>& windows, double min_distance = 0) {
  std::vector<int> frames;
  for (int frame = 1; frame < std::ssize(windows); ++frame) {
    if (std::abs(windows[frame].x - windows[frame - 1].x) > min_distance) frames.push_back(frame);
  }
  return frames;
}

TEST(Reframer, WindowIsStillOnOneOfTwoDistantFacesThatSwayAndAreMissed) {
  const auto get_objects = [](int frame) {
    Objects faces{make_face(300 + 20 * std::sin(frame / 9.0), 100 + frame % 7),
                  make_face(980, 110 - frame % 11)};
    if (frame % 40 > 32) return Objects{faces[1 - frame / 40 % 2]};
    return faces;
  };
  for (const int look_ahead : kLookAheadFrameCounts) {
    const std::vector<Window> windows = plan_windows({300, get_objects}, look_ahead);
    EXPECT_EQ(find_moves(windows).size(), 0U);
    EXPECT_GT(max(get_room(windows[0], make_face(300)), get_room(windows[0], make_face(980))), 100);
  }
}

TEST(Reframer, GroupThatFitsIsFramedTogether) {
  const Objects faces{make_face(500, 70), make_face(700, 80), make_face(1100, 60)};
  for (const int look_ahead : kLookAheadFrameCounts) {
    for (const Window& window : plan_windows({40, [&](int /*frame*/) { return Objects(faces); }}, look_ahead))
      ASSERT_GT(min(get_room(window, faces[0]), get_room(window, faces[1])), 50);
  }
}

TEST(Reframer, StrongerSubjectGetsACutAfterTheMinimumShotTime) {
  const auto get_objects = [](int frame) {
    return frame < 5 ? Objects{make_face(300)} : Objects{make_face(300), make_face(1000, 220)};
  };
  const std::vector<Window> windows = plan_windows({200, get_objects}, 0, {.min_shot_time_ns = 3 * kSecond});
  ASSERT_EQ(find_moves(windows).size(), 1U);
  EXPECT_NEAR(find_moves(windows)[0], 90, 1);
  EXPECT_GT(get_room(windows.back(), make_face(1000, 220)), 50);
}

TEST(Reframer, BriefDetectionDoesNotMoveTheWindow) {
  const auto get_objects = [](int frame) {
    return frame / 2 == 50 ? Objects{make_face(1000, 300)} : Objects{make_face(300)};
  };
  for (const int look_ahead : kLookAheadFrameCounts)
    EXPECT_EQ(find_moves(plan_windows({150, get_objects}, look_ahead)).size(), 0U);
}

TEST(Reframer, SceneCutMovesTheWindowOnItsOwnFrame) {
  for (const int look_ahead : kLookAheadFrameCounts) {
    const Clip clip{60, [](int frame) { return Objects{make_face(frame < 20 ? 300 : 900)}; }, 20};
    EXPECT_EQ(find_moves(plan_windows(clip, look_ahead)), std::vector{20});
  }
}

TEST(Reframer, LookAheadMakesOneSmoothMoveThatStartsBeforeTheSubjectDoes) {
  for (const int frame_rate : {12, 30, 120}) {
    const auto get_face = [&](int frame) {
      return make_face(400 + 300 * clamp(1.0 * frame / frame_rate - 3, 0.0, 1.0));
    };
    const Clip clip{.frame_count = 8 * frame_rate,
                    .get_objects = [&](int frame) { return Objects{get_face(frame)}; },
                    .frame_rate = frame_rate};
    const std::vector<Window> windows = plan_windows(clip, frame_rate);
    const std::vector<int> moves = find_moves(windows);
    ASSERT_FALSE(moves.empty());
    EXPECT_LT(moves.front(), 3 * frame_rate);
    EXPECT_LT(moves.back(), 5.5 * frame_rate);
    EXPECT_EQ(moves.back() - moves.front() + 1, std::ssize(moves)) << frame_rate;
    for (int frame = 2; frame < clip.frame_count; ++frame) {
      const double step = windows[frame].x - windows[frame - 1].x;
      ASSERT_GE(step, 0) << frame;
      // In pixels per second. A start at the subject's speed would be 300.
      ASSERT_LT(std::abs(step - windows[frame - 1].x + windows[frame - 2].x) * frame_rate, 40) << frame;
      ASSERT_GT(get_room(windows[frame], get_face(frame)), 60) << frame;
    }
    EXPECT_NEAR(windows.back().x + kWindowWidth / 2, 700, 25);
  }
}

TEST(Reframer, RandomWalkStaysWholeInAWindowWithinThePicture) {
  for (int seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::vector<double> centers{640};
    for (double speed = 0; centers.size() < 400;) {
      speed = clamp(speed + std::uniform_real_distribution(-1.5, 1.5)(random), -12.0, 12.0);
      centers.push_back(clamp(centers.back() + speed, 50.0, 1230.0));
    }
    for (const int look_ahead : kLookAheadFrameCounts) {
      const std::vector<Window> windows =
          plan_windows({400, [&](int frame) { return Objects{make_face(centers[frame])}; }}, look_ahead);
      EXPECT_EQ(find_moves(windows, 25).size(), 0U) << seed;
      for (int frame = 0; frame < 400; ++frame) {
        ASSERT_GE(get_room(windows[frame], make_face(centers[frame])), look_ahead > 0 ? -1 : -5)
            << seed << ' ' << frame << ' ' << look_ahead;
        ASSERT_EQ(windows[frame].round().intersect(kPicture), windows[frame].round());
      }
    }
  }
}

TEST(Reframer, PanSpeedIsLimited) {
  const Clip clip{90, [](int frame) { return Objects{make_face(300 + 8 * frame)}; }};
  const std::vector<Window> windows = plan_windows(clip, 0, {.max_pan_speed = 0.1});
  EXPECT_GT(find_moves(windows).size(), 50U);
  EXPECT_EQ(find_moves(windows, 128.0 / 30 + 1e-3).size(), 0U);
}

TEST(Reframer, WideWindowKeepsAFaceAboveItsCenter) {
  const Window window =
      plan_windows({1, [](int /*frame*/) { return Objects{make_face(600, 100, 400)}; }, 0, 4}, 0)[0];
  EXPECT_EQ(window.width, 1280);
  EXPECT_NEAR((400 - window.y) / window.height, 0.4, 0.05);
}

// Returns the line levels of a 320x180 frame whose brightness, from 0 to 255, is get_level(x, y).
std::vector<LineLevel> sample_lines(const std::function<double(int, int)>& get_level) {
  std::vector<LineLevel> levels;
  for (int line = 0; line < 180 + 320; ++line) {
    std::vector<uint8_t> samples(15);
    for (int i = 0; i < 15; ++i)
      samples[i] = static_cast<uint8_t>(line < 180 ? get_level((2 * i + 1) * 320 / 30, line)
                                                   : get_level(line - 180, 6 + 12 * i));
    std::ranges::sort(samples);
    levels.push_back({samples[7], samples[14]});
  }
  return levels;
}

class Bars : public testing::Test {
 protected:
  static constexpr Rect kFrame{0, 0, 320, 180}, kLetterbox{0, 24, 320, 132},
      kLetterboxResult{0, 26, 320, 128};

  Rect update(const std::function<double(int, int)>& get_level, bool has_scene_cut = false) {
    detector_.update(frame_, sample_lines(get_level), kSecond / 10, has_scene_cut);
    return detector_.get_picture_area(frame_);
  }
  Rect update(const Rect& area, double max_level, bool has_scene_cut = false) {
    return update(
        [&](int x, int y) {
          return area.contains(x, y) ? max_level * (0.5 + hash_noise(x / 9, y / 9) / 2)
                                     : 2 * hash_noise(x, y);
        },
        has_scene_cut);
  }

 private:
  FrameView frame_ = Picture("NV12", 320, 180).get_layout();
  BarDetector detector_;
};

TEST_F(Bars, LetterboxPillarboxAndWindowboxAreFound) {
  for (const double max_level : {200, 24}) {
    EXPECT_EQ(update(kLetterbox, max_level, true), kLetterboxResult);
    EXPECT_EQ(update({110, 0, 100, 180}, max_level, true), (Rect{112, 0, 96, 180}));
    EXPECT_EQ(update({40, 22, 240, 136}, max_level, true), (Rect{42, 24, 236, 132}));
    EXPECT_EQ(update(kFrame, max_level), kFrame);
  }
}

TEST_F(Bars, DarkScenesAreNotBars) {
  EXPECT_EQ(update({0, 50, 320, 130}, 200, true), kFrame);
  EXPECT_EQ(update({120, 50, 80, 80}, 200, true), kFrame);
  EXPECT_EQ(
      update([](int x, int y) { return std::hypot((x - 160) / 150.0, (y - 90) / 70.0) < 1 ? 150 : 0; }, true),
      kFrame);
  EXPECT_EQ(update([](int /*x*/, int y) { return max(60.0 - std::abs(y - 90), 0.0); }, true), kFrame);
  EXPECT_EQ(update(kFrame, 0, true), kFrame);
}

TEST_F(Bars, BarsOutlastDarkScenesAndSubtitles) {
  update(kLetterbox, 200, true);
  EXPECT_EQ(update(kLetterbox, 0, true), kLetterboxResult);
  EXPECT_EQ(update({0, 70, 320, 86}, 200, true), kLetterboxResult);
  EXPECT_EQ(update([](int x, int y) {
              return kLetterbox.contains(x, y) || Rect{40, 164, 240, 4}.contains(x, y) ? 200 : 0;
            }),
            kLetterboxResult);
}

TEST_F(Bars, BarsWithinASceneMustPersist) {
  update(kFrame, 200, true);
  for (int frame = 0; frame < 8; ++frame)
    EXPECT_EQ(update(kLetterbox, 200), frame < 5 ? kFrame : kLetterboxResult) << frame;
}

}  // namespace
}  // namespace cudafilters::test::reframe_test
