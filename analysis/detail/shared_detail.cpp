#include "analysis/detail/shared_detail.h"

#include "support/outside_job/mail.h"

namespace mpitap::analysis {

struct SharedDetail::Question {
  PictureRequest picture = {};
  std::vector<std::pair<LocationId, std::vector<Time>>> instants = {};
  std::size_t mostOperations = 0;
  bool last = false;

  static auto fields(auto& q) { return std::tie(q.picture, q.instants, q.mostOperations, q.last); }
};

struct SharedDetail::Answer {
  std::vector<PictureRow> rows;
  std::vector<WholeCall> calls;

  static auto fields(auto& a) { return std::tie(a.rows, a.calls); }
};

SharedDetail::Answer SharedDetail::ask(Question& question) const {
  support::broadcast(job_.processGroup(), question);
  Answer own{takePicture(job_, detail_, question.picture)};
  for (const auto& [location, instants] : question.instants) {
    std::ranges::move(callsAt(job_, detail_, location, instants, question.mostOperations),
                      std::back_inserter(own.calls));
  }
  Answer all;
  for (Answer& part : support::gather(job_.processGroup(), std::move(own))) {
    std::ranges::move(part.rows, std::back_inserter(all.rows));
    std::ranges::move(part.calls, std::back_inserter(all.calls));
  }
  std::ranges::sort(all.rows, {}, &PictureRow::location);
  std::ranges::stable_sort(all.calls, {}, &WholeCall::location);
  return all;
}

std::vector<PictureRow> SharedDetail::picture(const PictureRequest& request) const {
  Question question{request};
  return ask(question).rows;
}

std::vector<WholeCall> SharedDetail::calls(const std::map<LocationId, std::vector<Time>>& instants,
                                           std::size_t mostOperations) const {
  Question question{{}, {instants.begin(), instants.end()}, mostOperations};
  return ask(question).calls;
}

void SharedDetail::dismiss() const {
  Question question{.last = true};
  ask(question);
}

void SharedDetail::answerLeader() const {
  for (Question question; !question.last;) ask(question);
}

}  // namespace mpitap::analysis
